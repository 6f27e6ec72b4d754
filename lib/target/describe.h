#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "os/proc/proc_dir.h"
#include "profile/process.h"

namespace hotstack {

// Everything of Process but `executable`. It never blocks.
Process describe_process(pid_t pid, const ProcDir& dir);

bool is_kernel_thread(pid_t pid, const ProcStatus& status);

// Text that a target chose, made safe for a message: all but printable ASCII becomes "?".
std::string plain_text(std::string_view text);

// `text` as one word of a shell command.
std::string shell_word(std::string_view text);

// "a, b, c and 5 more".
std::string list_some(const std::vector<std::string>& items);

// "4121 (server)", for messages.
std::string label_process(pid_t pid, std::string_view name);

}  // namespace hotstack
