#pragma once

#include <sys/types.h>

#include "os/fd.h"

namespace hotstack {

// A signal that the kernel sends when this is destroyed, or when our process dies, by SIGKILL too.
// It is bound to its receiver, and cannot reach a later one with the same id.
class OwedSignal {
 public:
  // The kernel goes by user ids alone here, and counts no capability.
  static bool can_reach(pid_t id);
  static Result<OwedSignal> to_process(pid_t pid, int signal);
  static Result<OwedSignal> to_thread(pid_t tid, int signal);

 private:
  static Result<OwedSignal> arm(f_owner_ex owner, int signal);

  Fd read_;
  Fd write_;
};

}  // namespace hotstack
