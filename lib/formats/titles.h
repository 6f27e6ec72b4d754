// Words by which pages and pictures say what they show. They quote the target: any bytes.
#pragma once

#include <cstdint>
#include <string>

#include "analyze/jobs/members.h"
#include "profile/profile.h"
#include "profile/views/compare.h"
#include "profile/views/view.h"

namespace hotstack {

// `server, pid 4121`
std::string process_title(const Process& process);
// That of the first process, with `… and 3 more processes`; for a job, `solver, ranks 0-7`.
std::string profile_title(const Profile& profile);
// `18,810 samples of 38 threads, 5.0 s at 99 Hz, on db1, 2025-03-01 14:05:09 UTC`
std::string profile_subtitle(const Profile& profile);
// `Made with --state running --include 'parse'`; empty if the view leaves nothing out.
std::string filter_words(const View& view);
// The same as a sentence, with how many samples of `whole` are `kept`.
std::string filter_notice(const Profile& whole, View view, uint64_t kept);
// The thread's label, after its rank, or else after its process if there are several. `ids` are
// those of the profile's processes.
std::string thread_title(const Profile& profile, std::span<const MemberId> ids,
                         const Thread& thread);
// `Difference: 500 samples before, 512 samples after`
std::string comparison_title(const Comparison& comparison);
// `1,234 samples`
std::string samples_in_words(uint64_t count);

}  // namespace hotstack
