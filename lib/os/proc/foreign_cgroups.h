// The cgroups of a process in another cgroup namespace, as a sidecar's target is. No mount of ours
// shows them, but its own do.
#pragma once

#include "os/proc/cgroup.h"
#include "os/proc/mounts.h"

namespace hotstack {

// The cgroup filesystems that show the cgroups of `process`, whose file `cgroup` has that text. The
// first call for a foreign cgroup may wait a moment, and keeps descriptors for good.
std::vector<CgroupMount> cgroup_mounts_for(const ProcDir& process, const std::string& cgroups);

// The cgroup filesystems in the text of mountinfo that have nothing mounted on or in them.
std::vector<Mount> bare_cgroup_mounts(std::string_view mountinfo);

}  // namespace hotstack
