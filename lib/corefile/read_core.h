#pragma once

#include "corefile/core_options.h"
#include "profile/profile.h"
#include "walk/walk_options.h"

namespace hotstack {

// One sample of each thread in a core file, unwound and named as a live process is. Throws if the
// core cannot be read. It starts threads that last as long as the process.
Profile read_core(const CoreOptions& core, const WalkOptions& options);

}  // namespace hotstack
