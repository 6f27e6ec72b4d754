// Figures, threads and frames as findings and reports name them.
#pragma once

#include <sys/types.h>

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "profile/profile.h"

namespace hotstack {

using ThreadList = std::vector<const Thread*>;

// `1 thread`, `2 threads`.
std::string counted(uint64_t count, std::string_view noun);
// `410,000`.
std::string grouped_digits(uint64_t number);
// ` (No space left on device)` for ENOSPC; empty for a name that is not known.
std::string errno_words(std::string_view name);
// `part` of `whole` in percent, to one decimal.
double percent_of(double part, double whole);
// `96 µs`, `5.0 s`, `3 min 20 s`.
std::string duration_words(Nanos span);
// `12.5 MiB`.
std::string size_words(uint64_t bytes);
// `4-9,12`. Beyond `most` ranges it ends in `…`.
std::string id_ranges(std::vector<pid_t> ids, size_t most = 4);
// `a, b and 3 more`.
std::string list_words(std::span<const std::string> items, size_t most);

// `worker-{0..35}, main`, the commonest first.
std::string thread_names(const ThreadList& threads);
// `8-11 in the container`; empty for threads in hotstack's own pid namespace.
std::string inner_id_words(const Profile& profile, const ThreadList& threads, size_t most = 4);
// `thread 4130 "indexer"` or `4 threads "worker-{0..3}" (12-15)`, with the ids that they have in
// their container, and their process if the profile has several.
std::string thread_words(const Profile& profile, const ThreadList& threads);
// `thread`, or for one that stands for a task, such as `goroutine`.
std::string noun_of(const Thread& thread);
// `process 4121 "server"`.
std::string process_words(const Process& process);
// `rebuild_index (index.cc:88)`.
std::string frame_words(const Frame& frame);
// Without its folder, unless the name says nothing by itself.
std::string_view file_words(std::string_view path);

}  // namespace hotstack
