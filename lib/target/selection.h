#pragma once

#include <sys/types.h>

#include <string>
#include <vector>

#include "target/target.h"

namespace hotstack {

// What the command line says about which processes to profile.
struct Selection {
  std::vector<pid_t> pids;
  bool children = false;  // the recorder follows them, since they can be born later

  bool empty() const { return pids.empty(); }
};

// The selected processes, each once. Throws if there is none; among several, a bad one is a
// warning. It never waits for a target without a deadline, and leaves no thread behind.
std::vector<Target> select_targets(const Selection& selection, std::vector<std::string>& warnings);

}  // namespace hotstack
