#pragma once

#include "profile/profile.h"

namespace hotstack {

// Gives the frames that another tool left mangled the names that a recording would have. The caller
// must have no other threads.
void demangle_frames(Profile& profile);

}  // namespace hotstack
