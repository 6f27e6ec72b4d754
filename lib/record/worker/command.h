#pragma once

#include <sys/types.h>

#include <functional>
#include <optional>

#include "os/error.h"
#include "os/tasks/ending.h"
#include "record/options.h"

namespace hotstack {

struct CannotRun : Error {
  CannotRun(const std::string& program, Errno error);

  int status;  // as a shell gives it
};

// Starts the options' command as our child, with our process group and all else that hotstack was
// started with, and returns once it has exec'd. Throws CannotRun if that fails.
// It waits for `before_exec` to return. `during_exec` is for a tracer, whom it may wait for then.
pid_t start_command(const RecordOptions& options, const std::function<void(pid_t)>& before_exec,
                    const std::function<void()>& during_exec);

// Reaps the children of this thread that have ended. If `command` was one of them, returns how
// it ended.
std::optional<Ending> reap_children(pid_t command);

}  // namespace hotstack
