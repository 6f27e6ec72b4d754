#pragma once

#include "profile/profile.h"

namespace hotstack {

// Adds the samples of `other` to `profile`. Recordings stand side by side: each keeps its own
// processes and counts time from its own start, so what is found in one does not depend on another.
// Stacks read from text have no time and no facts, and join the threads that have their ids.
void merge_into(Profile& profile, Profile other);

}  // namespace hotstack
