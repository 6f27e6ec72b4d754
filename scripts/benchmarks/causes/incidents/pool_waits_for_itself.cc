// Report: https://github.com/bshoshany/thread-pool/issues/95
// Every worker of a pool runs a task that waits for the future of a subtask, which is queued in the
// same pool. No thread is left to run the subtasks.
// Names: render_tile
// Names: (?i)future|promise|dead.?lock|no (other )?thread|nobody|(all|every).{0,12}thread
#include <condition_variable>
#include <deque>
#include <future>
#include <thread>
#include <vector>

#include "stage.h"

std::mutex tasks_mutex;
std::condition_variable task_queued;
std::deque<std::packaged_task<void()>> tasks;

std::future<void> submit(void (*body)()) {
  std::lock_guard lock(tasks_mutex);
  task_queued.notify_one();
  return tasks.emplace_back(body).get_future();
}

void run_tasks() {
  for (;;) {
    std::unique_lock lock(tasks_mutex);
    task_queued.wait(lock, [] { return !tasks.empty(); });
    auto task = std::move(tasks.front());
    tasks.pop_front();
    lock.unlock();
    task();
  }
}

void shade_row() { usleep(1000); }

void render_tile() { submit(shade_row).get(); }

int main() {
  std::vector<std::future<void>> tiles;
  for (int i = 0; i < 8; ++i) tiles.push_back(submit(render_tile));
  for (int i = 0; i < 4; ++i) std::thread(run_tasks).detach();
  ready();
  for (auto& tile : tiles) tile.get();
}
