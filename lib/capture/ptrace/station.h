#pragma once

#include <atomic>
#include <memory>

#include "capture/ptrace/reader.h"
#include "capture/ptrace/stop.h"
#include "os/tasks/semaphore.h"

namespace hotstack {

// What the stations of a process have in common.
struct StationBoard {
  std::atomic<Instant> next_stop_time{};
  std::atomic<Instant> closes = Instant::max();  // a call that is being resumed is given up then
  std::atomic<int> calls_resuming = 0;
  std::atomic<uint64_t> calls_cut = 0;  // by a stop, and not repaired
};

// Serves one Stop at a time, with two threads on the target's CPU: the holder, which attaches, and
// a StationReader. A station lasts as long as the process.
//
// The holder must be woken by a timer of that CPU. A wake-up from another one marks the target for
// preemption some microseconds before the interrupt arrives, and the target then gives way at its
// next system call. So a station in use sets its timer for `next_stop_time`, and finds its work
// waiting.
class Station {
 public:
  explicit Station(StationBoard& board) : board_(board) {}

  bool idle() const { return !holding_ && reader_.idle(); }
  bool attached() const { return holding_; }
  bool armed_for(Instant time) const { return armed_for_.load() == time; }
  int cpu() const { return cpu_; }
  // Returns at once. The station must be idle.
  void begin(std::shared_ptr<Stop> stop);
  // Replaces a stuck reader. One thread calls this regularly.
  void check() { reader_.check(); }

 private:
  void hold();
  bool await_work();

  StationBoard& board_;
  std::atomic<Instant> armed_for_ = Instant::min();
  std::atomic<int> cpu_ = -1;
  std::shared_ptr<Stop> stop_;
  Semaphore wake_holder_;
  std::atomic<bool> has_holder_ = false;
  std::atomic<bool> holding_ = false;
  StationReader reader_;
};

}  // namespace hotstack
