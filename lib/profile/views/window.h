#pragma once

#include "profile/profile.h"

namespace hotstack {

// The part of `profile` from the moment when its stats were `then`, as a profile that starts there.
// A run that began earlier keeps its later samples and their share of its CPU time.
Profile profile_since(const Profile& profile, const Stats& then);

}  // namespace hotstack
