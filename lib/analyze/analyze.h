#pragma once

#include <vector>

#include "analyze/findings/finding.h"
#include "analyze/verdict/verdict.h"
#include "profile/profile.h"
#include "profile/views/view.h"

namespace hotstack {

struct Diagnosis {
  Verdict verdict;
  std::vector<Finding> findings;  // the gravest first
};

// What is wrong with the processes of `profile`. Give it the whole profile: a view hides evidence.
// Of the view only `lines` and `prune` count, and only for outliers.
Diagnosis diagnose(const Profile& profile, const View& view = {});

inline std::vector<Finding> analyze(const Profile& profile, const View& view = {}) {
  return diagnose(profile, view).findings;
}

}  // namespace hotstack
