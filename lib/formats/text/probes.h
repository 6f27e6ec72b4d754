#pragma once

#include "formats/text/page.h"
#include "profile/profile.h"

namespace hotstack {

// A paragraph for each probe: where it was, and how far its count goes.
void print_probes(const Profile& profile, TextPage& page);
// A line for each hit that has a record of its own, with its values.
void print_listed_hits(const Profile& profile, TextPage& page);
// The whole stack of each such hit.
void print_hit_stacks(const Profile& profile, TextPage& page);

}  // namespace hotstack
