#pragma once

#include <sys/types.h>

#include <string_view>
#include <vector>

namespace hotstack {

// The other processes that run the same program as `pid` and have a common ancestor with it that
// does so too, or are that ancestor. These are the ones with which a language's locks are shared.
std::vector<pid_t> relatives_of(pid_t pid);
// The first few of those whose titles say that they may have the lock for which `title` waits.
std::vector<pid_t> lock_keepers_beside(pid_t pid, std::string_view title);

}  // namespace hotstack
