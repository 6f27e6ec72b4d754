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

// None of the selected processes has a rank that --ranks asks for.
class NoSuchRank : public Error {
 public:
  using Error::Error;
};

// The selected processes, each once. Throws if there is none; among several, a bad one is a
// warning. It never waits for a target without a deadline, and leaves no thread behind.
// Each needs a descriptor. The ids of those beyond the limit on open files go to `left_over`, to be
// selected later, and the descendants of --children are then listed too. Without it they are a
// warning. Under --ranks, `counted` gets what pin_ranks() needs.
std::vector<Target> select_targets(const Selection& selection, std::vector<std::string>& warnings,
                                   std::vector<pid_t>* left_over = nullptr,
                                   RankVariables* counted = nullptr);

}  // namespace hotstack
