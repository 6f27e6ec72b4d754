#pragma once

#include "analyze/jobs/members.h"
#include "formats/text/page.h"

namespace hotstack {

// Whether the profile is one snapshot of each thread, as `dump` and gdb give.
bool is_snapshot(const Profile& profile);

// The lines that open the text report: what was sampled, and for how long.
void print_subject(const Profile& profile, TextPage& page);

// The line that closes it: how complete the profile is, and what it cost the target.
void print_cost(const Profile& profile, TextPage& page);

// `threads` as a heading names them: `worker-{0..3} (12-15; 2-5 in the container)`, or across
// a job `solver (ranks 0-7)`. `members` are the ids of the profile's processes.
std::string heading_of_threads(const Profile& profile, std::span<const MemberId> members,
                               const std::vector<const Thread*>& threads);

// If many of the running samples are of threads that had no CPU. It says nothing unless all of
// them are among the `shown`.
void print_crowding(const Profile& profile, uint64_t shown, TextPage& page);

}  // namespace hotstack
