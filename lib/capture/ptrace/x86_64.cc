#include "capture/ptrace/stopped.h"

namespace hotstack {

std::optional<StoppedThread> read_stopped(pid_t tid) { return read_registers(tid); }

void restart_call(pid_t tid, const StoppedThread& stopped, int /*signal*/) {
  // The kernel's own code for "call again, unless a handler runs".
  constexpr int64_t kRestartUnlessHandled = -514;
  write_registers(tid, with_result(stopped.user, kRestartUnlessHandled));
}

}  // namespace hotstack
