#pragma once

#include <sys/types.h>

#include <optional>

#include "os/proc/process_access.h"
#include "profile/thread.h"

namespace hotstack {

// A thread that the sampler found waiting in a system call.
struct SeenWait {
  pid_t tid = 0;
  Nanos time{};
  KernelCall call;
};

// The call that the thread sleeps in now; nothing if it runs or is gone.
inline std::optional<ProcSyscall> sleeping_call(const ProcDir& process, pid_t tid) {
  const auto call = parse_syscall(process.read(task_path(tid, "syscall")).value_or(""));
  return call && !call->running && call->number >= 0 ? call : std::nullopt;
}

}  // namespace hotstack
