#pragma once

#include "os/proc/proc_dir.h"

namespace hotstack {

// Whether the process's cgroup is frozen, by version 1's freezer or by version 2.
bool is_frozen(const ProcDir& process);

}  // namespace hotstack
