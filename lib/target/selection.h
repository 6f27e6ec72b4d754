#pragma once

#include <sys/types.h>

#include <string>
#include <vector>

#include "profile/ranks.h"
#include "target/target.h"

namespace hotstack {

// What the command line says about which processes to profile.
struct Selection {
  std::vector<pid_t> pids;         // with `containers`, as those number them
  std::vector<std::string> names;  // with `containers` or `cgroups`, only within those
  std::vector<std::string> containers;
  std::vector<std::string> cgroups;
  bool children = false;  // the recorder follows them, since they can be born later
  bool hottest = false;
  RankSet ranks;  // of the processes above, only these; empty for all

  bool empty() const {
    return pids.empty() && names.empty() && containers.empty() && cgroups.empty() && !hottest;
  }
};

// The selected processes, each once. Throws if there is none; among several, a bad one is a
// warning. It never waits for a target without a deadline, and leaves no thread behind.
std::vector<Target> select_targets(const Selection& selection, std::vector<std::string>& warnings);

}  // namespace hotstack
