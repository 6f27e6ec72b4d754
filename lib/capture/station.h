#pragma once

#include <atomic>
#include <functional>
#include <memory>

#include "capture/stop.h"
#include "os/semaphore.h"
#include "os/watched_thread.h"

namespace hotstack {

// Makes one Stop at a time, with two threads on the target's CPU. The holder attaches, and the
// reader copies memory. Only the thread that attached can detach, so it must not be the one that
// waits for a page which may never arrive. A station lasts as long as the process.
//
// The holder must be woken by a timer of that CPU. A wake-up from another one marks the target for
// preemption some microseconds before the interrupt arrives, and the target then gives way at its
// next system call. So a station in use sets its timer for `next_beat`, and finds its work waiting.
class Station {
 public:
  explicit Station(const std::atomic<Instant>& next_beat);

  bool idle() const { return !holding_ && !reading_; }
  bool attached() const { return holding_; }
  bool armed_for(Instant time) const { return armed_for_.load() == time; }
  int cpu() const { return cpu_; }
  // Returns at once. The station must be idle.
  void begin(std::shared_ptr<Stop> stop);
  // Replaces a stuck reader. One thread calls this regularly.
  void check() { reader_.check(); }

 private:
  struct Errand;

  void hold();
  bool await_work(int idle_beats);
  void read();
  bool make(const std::shared_ptr<Stop>& stop);
  template <class Attachment>
  bool stop_and_copy(Attachment& tracee, const std::shared_ptr<Stop>& stop, Instant woke);
  bool read_if_asleep(const std::shared_ptr<Stop>& stop);
  bool send_reader(std::function<void()> work, Nanos patience);

  const std::atomic<Instant>& next_beat_;
  std::atomic<Instant> armed_for_ = Instant::min();
  std::atomic<int> cpu_ = -1;
  std::shared_ptr<Stop> stop_;
  Semaphore wake_holder_;
  std::atomic<bool> has_holder_ = false;
  std::atomic<bool> holding_ = false;

  std::shared_ptr<Errand> errand_;
  Semaphore wake_reader_;
  std::atomic<bool> reading_ = true;  // until the reader has started
  std::atomic<int> reader_cpu_ = -1;
  Semaphore reader_started_;
  WatchedThread reader_;
};

}  // namespace hotstack
