#pragma once

#include <vector>

#include "analyze/findings/finding.h"
#include "profile/profile.h"
#include "profile/view.h"

namespace hotstack {

// What is wrong with the processes of `profile`, the gravest first. Give it the whole profile: a
// view hides evidence.
// Of the view only `lines` and `prune` count, and only for outliers.
std::vector<Finding> analyze(const Profile& profile, const View& view = {});

}  // namespace hotstack
