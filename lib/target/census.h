// Finding processes by what /proc says about them.
#pragma once

#include <string>
#include <vector>

#include "os/proc/proc_dir.h"

namespace hotstack {

struct Resident {
  pid_t pid = 0;
  ProcStatus status;
};
using Residents = std::vector<Resident>;

// Every visible process that could be profiled, by rising pid: no kernel threads, no zombies and
// not hotstack.
Residents take_census();

// `pids` and their descendants.
std::vector<pid_t> with_descendants(const Residents& among, std::vector<pid_t> pids);

// The one of `pids` that uses most CPU now. If all are idle, the one that has used most so far,
// with a warning.
pid_t find_hottest(const std::vector<pid_t>& pids, std::vector<std::string>& warnings);

}  // namespace hotstack
