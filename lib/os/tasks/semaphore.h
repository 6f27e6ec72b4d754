#pragma once

#include <semaphore.h>

#include <cerrno>

#include "os/clock.h"

namespace hotstack {

// Unlike std::counting_semaphore it never spins, which would waste a CPU that the target wants.
class Semaphore {
 public:
  Semaphore() { sem_init(&semaphore_, 0, 0); }
  Semaphore(const Semaphore&) = delete;
  ~Semaphore() { sem_destroy(&semaphore_); }

  void post() { sem_post(&semaphore_); }
  void wait() {
    while (sem_wait(&semaphore_) != 0) {
    }
  }
  // False if the deadline came first.
  bool wait_until(Instant deadline) {
    const timespec time = to_timespec(deadline.time_since_epoch());
    while (sem_clockwait(&semaphore_, CLOCK_MONOTONIC, &time) != 0) {
      if (errno != EINTR) return false;
    }
    // TSan does not know sem_clockwait. This call tells it that the post came first.
    int unused = 0;
    sem_getvalue(&semaphore_, &unused);
    return true;
  }

 private:
  sem_t semaphore_{};
};

}  // namespace hotstack
