// Findings about the processes of a job, where a pid says little and thousands may fare alike.
#pragma once

#include <vector>

#include "analyze/findings/finding.h"
#include "profile/profile.h"

namespace hotstack {

// Adds the rank, and among several hosts the host, to the findings that do not tell them.
void locate_findings(const Profile& profile, std::vector<Finding>& findings);

// For a reader: what more than a few processes of one program share is told once, with their ids.
std::vector<Finding> fold_alike(const Profile& profile, std::vector<Finding> findings);

}  // namespace hotstack
