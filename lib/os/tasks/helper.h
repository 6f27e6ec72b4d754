#pragma once

#include <functional>
#include <string>

#include "os/clock.h"

namespace hotstack {

struct HelperOutput {
  std::string bytes;
  bool finished = false;  // false if it was given up; `bytes` is then what it had written
  int status = 0;         // its exit status, or 128 + its signal
};

// Runs `body`, which may block for good or crash, in a child process, and collects what it writes
// to its standard output and error. It inherits no other descriptor, so a child that cannot be
// killed holds none of our pipes open. The caller must have no other threads.
HelperOutput run_helper(const std::function<int()>& body, Nanos patience, Nanos time_limit);

}  // namespace hotstack
