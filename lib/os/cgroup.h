#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "os/proc_dir.h"

namespace hotstack {

// A line of /proc/PID/cgroup.
struct CgroupMembership {
  std::string controllers;  // such as "cpu,cpuacct"; empty for version 2
  std::string path;
};
std::vector<CgroupMembership> parse_cgroups(std::string_view text);

// That file, also of a process whose main thread has exited.
std::string read_cgroup_text(const ProcDir& process);
std::string read_cgroup_text(pid_t pid);

// A cgroup filesystem in our mount namespace.
struct CgroupMount {
  std::string options;  // version 1 lists its controllers here; empty for version 2
  std::string root;     // the cgroup that is at `folder`
  std::string folder;
};
std::vector<CgroupMount> parse_cgroup_mounts(std::string_view mountinfo);
const std::vector<CgroupMount>& cgroup_mounts();

// The folder of a process's cgroup under the version 1 `controller`, or with "" under version 2.
std::optional<std::string> cgroup_folder(const std::vector<CgroupMembership>& memberships,
                                         std::string_view controller,
                                         const std::vector<CgroupMount>& mounts = cgroup_mounts());

}  // namespace hotstack
