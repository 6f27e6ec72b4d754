#pragma once

#include "target/census.h"

namespace hotstack {

// Those in a cgroup or below it. `path` is its folder, its path within the hierarchy, or the end of
// that path, as "nginx.service". Throws if there is none, or if the end fits several cgroups.
Residents find_in_cgroup(const Residents& among, const std::string& path);

// The SLUID of the Slurm job that the text of /proc/PID/cgroup names by one, or "".
std::string sluid_in_cgroups(std::string_view text);

}  // namespace hotstack
