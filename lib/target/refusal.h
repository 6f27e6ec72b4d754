#pragma once

#include <optional>
#include <string>

#include "os/proc/proc_dir.h"
#include "target/access.h"

namespace hotstack {

// A whole message, of a few lines with no final newline, for when /proc or ptrace says EPERM or
// EACCES: the process, the main cause, and the one command that gets past it. It never blocks.
std::string explain_refusal(pid_t pid, const ProcDir& dir);
std::string explain_refusal(const OwnAccess& own, const TargetAccess& target);

// The same for a process that exists but that /proc does not show.
std::string explain_hidden(pid_t pid);

// The same ahead of time, if hotstack will not be allowed to trace a command that it starts.
std::optional<std::string> foresee_refusal_of_command();

}  // namespace hotstack
