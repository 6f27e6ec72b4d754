#pragma once

#include <sys/types.h>

#include <string>
#include <vector>

#include "profile/profile.h"
#include "profile/ranks.h"

namespace hotstack {

// The processes of `moment` to take core files of: those with `ranks`, and one for each of `most`
// classes. Classes with a crash come first, then the rarest.
std::vector<const Process*> choose_for_cores(const Profile& moment, size_t most,
                                             const RankSet& ranks);

// Has gdb write `core.PID` in `folder`, whole or not at all, and waits for that. Nothing else may
// trace the process. Throws Error with the reason.
void write_core(const std::string& folder, const Process& process);

// Lets the kernel write the core of a process that is about to crash. Returns words that say where
// it will be, or why there will be none.
std::string allow_kernel_core(pid_t pid);

}  // namespace hotstack
