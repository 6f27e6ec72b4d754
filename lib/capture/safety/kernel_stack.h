// What /proc/TID/stack says of a thread that has been preempted.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "capture/safety/method.h"

namespace hotstack {

// Whether we may read kernel stacks, which takes CAP_SYS_ADMIN in the first user namespace.
bool kernel_stacks_readable();

// `functions` are innermost first. Their names differ between kernels, so any shape that is not
// known is Position::unknown.
Position position_of(std::span<const std::string> functions);

// The functions that were at work, without those that the preemption put on top.
std::vector<std::string> without_preemption(std::vector<std::string> functions);

}  // namespace hotstack
