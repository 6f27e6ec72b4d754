#pragma once

#include <atomic>
#include <functional>
#include <memory>

#include "os/tasks/semaphore.h"
#include "os/tasks/watched_thread.h"

namespace hotstack {

// The thread of a station that reads the target. Only the thread that attached can detach, so that
// one must not wait for a page which may never arrive. A reader lasts as long as the process.
class StationReader {
 public:
  StationReader();

  bool idle() const { return !reading_; }
  // Waits for `work` to be done, and returns false if `patience` runs out first. It then goes on,
  // so it must own all that it uses.
  bool run(std::function<void()> work, Nanos patience);
  bool move_to(int cpu, Nanos patience);
  // Replaces a stuck thread. One thread calls this regularly.
  void check() { thread_.check(); }

 private:
  struct Job {
    std::function<void()> work;
    Semaphore done;
  };

  void serve();

  std::shared_ptr<Job> job_;
  Semaphore wake_;
  std::atomic<bool> reading_ = true;  // until the thread has started
  std::atomic<int> cpu_ = -1;
  Semaphore started_;
  WatchedThread thread_;
};

}  // namespace hotstack
