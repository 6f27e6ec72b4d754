#pragma once

#include <functional>
#include <span>
#include <string>

#include "profile/profile.h"

namespace hotstack {

// Reads each file as read_profile does, and hands it to `take` with its index, in order and on this
// thread. Many files are parsed on several CPUs. The error is that of the first bad file.
void read_profiles(std::span<const std::string> paths,
                   const std::function<void(size_t, Profile)>& take);

}  // namespace hotstack
