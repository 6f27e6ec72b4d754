#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "os/proc/proc_dir.h"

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
const std::vector<CgroupMount>& cgroup_mounts();

// The folder of a process's cgroup under the version 1 `controller`, or with "" under version 2.
std::optional<std::string> cgroup_folder(const std::vector<CgroupMembership>& memberships,
                                         std::string_view controller,
                                         const std::vector<CgroupMount>& mounts = cgroup_mounts());

// A cgroup's folder, with its last slash, and its path as /proc/PID/cgroup has it.
struct CgroupPlace {
  std::string folder;
  std::string name;

  std::optional<uint64_t> number(const char* file) const;
  // Nothing where the file says that there is no limit.
  std::optional<uint64_t> limit(const char* file) const;
};

// A process's cgroup under `controller`, in either version, and each visible one above it.
std::vector<CgroupPlace> cgroups_upward(const std::vector<CgroupMembership>& memberships,
                                        std::string_view controller,
                                        const std::vector<CgroupMount>& mounts = cgroup_mounts());

}  // namespace hotstack
