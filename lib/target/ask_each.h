#pragma once

#include <sys/types.h>

#include <functional>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "os/proc/proc_dir.h"

namespace hotstack {

// The answer to `question`, a line, for each process; nothing where none came. `exe`, `cmdline` and
// `environ` wait for locks that a stuck process may hold, so a helper reads them. One that does not
// answer costs a short wait, and a new helper goes on with the next.
std::vector<std::optional<std::string>> ask_each(
    std::span<const pid_t> pids, const std::function<std::string(const ProcDir&)>& question);

}  // namespace hotstack
