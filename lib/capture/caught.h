#pragma once

#include <sys/types.h>

#include <cstdint>

#include "profile/outcome.h"

namespace hotstack {

// A signal that is held back. For a crash, so are the other threads of the process.
struct Caught {
  pid_t pid = 0;
  int signal = 0;
  CaughtSignal details;
  uint64_t pc = 0;
};

}  // namespace hotstack
