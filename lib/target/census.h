// Finding processes by what /proc says about them.
#pragma once

#include <string>
#include <vector>

#include "os/proc_dir.h"

namespace hotstack {

struct Resident {
  pid_t pid = 0;
  ProcStatus status;
};
using Residents = std::vector<Resident>;

// Every visible process that could be profiled, by rising pid: no kernel threads, no zombies and
// not hotstack.
Residents take_census();

// Those that the kernel knows by `name`; if none, those whose program's file has that name.
// Throws if there is none, with the names that come close. `where` is as " in container web".
Residents find_by_name(const Residents& among, const std::string& name, const std::string& where);

// Those in a cgroup or below it. `path` is its folder, its path within the hierarchy, or the end of
// that path, as "nginx.service". Throws if there is none, or if the end fits several cgroups.
Residents find_in_cgroup(const Residents& among, const std::string& path);

// `pids` and their descendants.
std::vector<pid_t> with_descendants(const Residents& among, std::vector<pid_t> pids);

// The one of `pids` that uses most CPU now. If all are idle, the one that has used most so far,
// with a warning.
pid_t find_hottest(const std::vector<pid_t>& pids, std::vector<std::string>& warnings);

// "a, b, c and 5 more".
std::string list_some(const std::vector<std::string>& items);

}  // namespace hotstack
