#pragma once

#include <sys/types.h>

#include <string>
#include <vector>

namespace hotstack {

// A trigger whose condition holds.
struct Firing {
  std::string trigger;      // `stall`
  std::string text;         // a sentence; it may hold any bytes
  std::vector<pid_t> pids;  // empty: the whole job
  std::string key;          // firings with the same one share a cool-down; empty: none applies
};

}  // namespace hotstack
