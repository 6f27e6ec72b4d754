// Which container a process is in, from its cgroup. Nothing here blocks.
#pragma once

#include <string>
#include <string_view>

#include "os/proc/proc_dir.h"

namespace hotstack {

// The ids of the containers that the text of /proc/PID/cgroup names in some engine's manner,
// outermost first. There are several where containers run inside a container.
std::vector<std::string> containers_in_cgroups(std::string_view text);

// Plain runc marks nothing: a container's name is simply that of its cgroup. This is the name of
// the cgroup that `inside` has and `outside` has not, or "" if there is none that could be one.
std::string bare_container_name(std::string_view inside, std::string_view outside);

// Engines keep a folder named after each container, and mount files from it. This is the id in the
// source of the mount at `file`, or "".
std::string container_in_mounts(std::string_view mountinfo, std::string_view file);

// The containers that the process is in, outermost first.
std::vector<std::string> containers_of(const ProcDir& dir);
// The innermost of them, or "", for a process whose status is at hand.
std::string container_of(const ProcDir& dir, const ProcStatus& status);
const std::string& own_container();

}  // namespace hotstack
