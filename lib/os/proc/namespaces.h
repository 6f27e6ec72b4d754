#pragma once

#include <functional>
#include <string>

#include "os/proc/proc_dir.h"

namespace hotstack {

// Calls `act` in the thread's namespace of that `kind`, `net` or `ipc`; or not at all, where that
// is refused. Entering another namespace takes CAP_SYS_ADMIN.
void in_namespace_of(const ProcDir& process, pid_t tid, const std::string& kind,
                     const std::function<void()>& act);

}  // namespace hotstack
