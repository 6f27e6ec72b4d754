// Report: https://github.com/jacobdufault/cquery/issues/695
// exit runs the destructor of a static condition variable on which detached threads still wait.
// glibc's pthread_cond_destroy waits for them to leave, and nothing wakes them.
// Names: (?i)exit|destr
// Names: work_arrived|index_files
#include <condition_variable>
#include <mutex>
#include <thread>

#include "stage.h"

std::mutex queue_mutex;
std::condition_variable work_arrived;
int queued;

void index_files() {
  std::unique_lock lock(queue_mutex);
  for (;; --queued) work_arrived.wait(lock, [] { return queued > 0; });
}

void handle_shutdown_request() {
  ready();
  exit(0);
}

int main() {
  for (int i = 0; i < 3; ++i) std::thread(index_files).detach();
  usleep(300'000);
  handle_shutdown_request();
}
