#pragma once

#include <optional>
#include <string>

#include "profile/profile.h"

namespace hotstack {

// The first thing in a profile from a file that the rest of hotstack could not rely on, with its
// place: an id that leads nowhere, a loop of callers, impossible times, or sums beyond the limits.
std::optional<std::string> find_inconsistency(const Profile& profile);

}  // namespace hotstack
