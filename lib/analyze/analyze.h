#pragma once

#include <vector>

#include "analyze/finding.h"
#include "profile/profile.h"

namespace hotstack {

// What is wrong with the processes of `profile`, the gravest first. Give it the whole profile: a
// view hides evidence.
std::vector<Finding> analyze(const Profile& profile);

}  // namespace hotstack
