#pragma once

#include <string>

#include "analyze/verdict/verdict.h"
#include "profile/profile.h"

namespace hotstack {

// For a profile that has nothing but hits: how many there were, and from where.
Verdict judge_probes(const Profile& profile);

// ` from serve (srv.c:12)` for a call, ` in reset (conf.c:7)` for a write; empty if it is not
// known.
std::string hit_origin(const Profile& profile, const Probe& probe, StackId stack);

}  // namespace hotstack
