#pragma once

#include <string>
#include <vector>

namespace hotstack {

// Which of the system calls that read a target our seccomp filter refuses. A filter may kill the
// caller, so each is tried in a child, on a pid that cannot exist.
std::vector<std::string> find_filtered_calls();

}  // namespace hotstack
