// Words by which pages and pictures say what they show. They quote the target: any bytes.
#pragma once

#include <cstdint>
#include <string>

#include "profile/compare.h"
#include "profile/profile.h"

namespace hotstack {

// `server, pid 4121`
std::string process_title(const Process& process);
// That of the first process, and for a job `… and 3 more processes`.
std::string profile_title(const Profile& profile);
// `18,810 samples of 38 threads, 5.0 s at 99 Hz`
std::string profile_subtitle(const Profile& profile);
// The thread's label, after that of its process if there are several.
std::string thread_title(const Profile& profile, const Thread& thread);
// `Difference: 500 samples before, 512 samples after`
std::string comparison_title(const Comparison& comparison);
// `1,234 samples`
std::string samples_in_words(uint64_t count);

}  // namespace hotstack
