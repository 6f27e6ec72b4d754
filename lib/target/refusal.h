#pragma once

#include <string>

#include "os/proc/proc_dir.h"

namespace hotstack {

// A whole message, of several lines with no final newline, for when /proc or ptrace says EPERM or
// EACCES: the process, then every cause that applies, each with its fix. It never blocks.
std::string explain_refusal(pid_t pid, const ProcDir& dir);

// The same for a process that exists but that /proc does not show.
std::string explain_hidden(pid_t pid);

}  // namespace hotstack
