#pragma once

#include <optional>

#include "profile/profile.h"

namespace hotstack {

// Adds the samples of `other` to `profile`. Recordings stand side by side: each keeps its own
// processes and counts time from its own start, so what is found in one does not depend on another.
// Stacks read from text have no time and no facts, and join the threads that have their ids.
void merge_into(Profile& profile, Profile other);
// The first is taken as it is.
void merge_into(std::optional<Profile>& merged, Profile other);

}  // namespace hotstack
