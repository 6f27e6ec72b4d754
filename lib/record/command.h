#pragma once

#include <sys/types.h>

#include <functional>
#include <optional>

#include "os/ending.h"
#include "record/options.h"

namespace hotstack {

// Starts the options' command as our child, with our descriptors, process group and signal
// dispositions, and returns once it has exec'd. Throws Error if it cannot be run.
// It waits for `before_exec` to return.
pid_t start_command(const RecordOptions& options, const std::function<void(pid_t)>& before_exec);

// Reaps the children of this thread that have ended. If `command` was one of them, returns how
// it ended.
std::optional<Ending> reap_children(pid_t command);

}  // namespace hotstack
