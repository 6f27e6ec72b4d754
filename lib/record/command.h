#pragma once

#include <sys/types.h>

#include <optional>

#include "record/options.h"

namespace hotstack {

// Starts the options' command as our child, with our descriptors, process group and signal
// dispositions, and returns once it has exec'd. Throws Error if it cannot be run.
pid_t start_command(const RecordOptions& options);

// Reaps the children of this thread that have ended. If `command` was one of them, returns its
// status as a shell gives it.
std::optional<int> reap_children(pid_t command);

}  // namespace hotstack
