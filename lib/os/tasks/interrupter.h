#pragma once

#include <ctime>

#include "os/clock.h"

namespace hotstack {

// While it lives, a blocking system call of the thread that made it fails with EINTR after
// `interval` at the latest. It is for calls that have no timeout, such as waitid.
class Interrupter {
 public:
  explicit Interrupter(Nanos interval);
  Interrupter(const Interrupter&) = delete;
  ~Interrupter();

  // False if no timer could be had.
  explicit operator bool() const { return armed_; }

 private:
  timer_t timer_{};
  bool armed_ = false;
};

}  // namespace hotstack
