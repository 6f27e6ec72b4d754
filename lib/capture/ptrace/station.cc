#include "capture/ptrace/station.h"

#include <thread>

#include "capture/ptrace/attempt.h"
#include "os/tasks/scheduling.h"

namespace hotstack {

void Station::begin(std::shared_ptr<Stop> stop) {
  cpu_ = stop->cpu;
  const Instant at = stop->at;
  stop_ = std::move(stop);
  if (!has_holder_) {
    std::thread([this] { hold(); }).detach();
    has_holder_ = true;
  }
  holding_ = true;
  if (!armed_for(at)) wake_holder_.post();
}

// Returns whether it was the timer that found the work.
bool Station::await_work() {
  // A thread that is let go often moves to an idle CPU, and comes back after its next stop.
  constexpr int kMostIdleTicks = 6;
  for (int idle_ticks = 0;; ++idle_ticks) {
    const Instant due = board_.next_stop_time;
    bool by_timer = false;
    if (idle_ticks < kMostIdleTicks && due > Clock::now()) {
      armed_for_ = due;
      by_timer = !wake_holder_.wait_until(due);
      armed_for_ = Instant::min();
    } else {
      wake_holder_.wait();
    }
    if (holding_) return by_timer;
  }
}

void Station::hold() {
  run_ahead_of_others();
  int cpu = -1;
  for (bool detached = true; detached;) {
    const bool by_timer = await_work();
    const std::shared_ptr<Stop> stop = std::move(stop_);
    const bool moving = std::exchange(cpu, stop->cpu) != stop->cpu;
    if (moving) run_on(cpu);
    if (reader_.move_to(cpu, Attempt::kLongestRead)) {
      if (moving || !by_timer || Clock::now() < stop->at) {
        std::this_thread::sleep_until(std::max(stop->at, Clock::now() + Attempt::kNap));
      }
      detached = Attempt(stop, reader_, board_).make();
    }
    if (!detached) has_holder_ = false;
    holding_ = false;
    stop->done = true;
  }
}

}  // namespace hotstack
