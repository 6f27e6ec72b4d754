#pragma once

#include <span>

#include "target/target.h"

namespace hotstack {

// The user who started a rootless container may trace its processes, but where those run under a
// subordinate id their files, those in /proc too, are open only from inside its user namespace.
// This moves the calling process there if that is needed, allowed, and right for all `targets`:
// from inside, nothing outside can be traced. There is no way back, so only a process that was
// forked for these targets calls it, before it has threads.
void enter_user_namespace_of(std::span<const Target> targets);

}  // namespace hotstack
