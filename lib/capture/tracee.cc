#include "capture/tracee.h"

#include <sys/ptrace.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <cstdint>

#include "capture/x86_64.h"
#include "os/seccomp.h"

namespace hotstack {

Errno Tracee::interrupt(pid_t tid) {
  if (filtered_calls().ptrace) return Errno{EPERM};
  // An exec that ends other threads can wipe the request out, so it must cause a stop of its own.
  if (ptrace(PTRACE_SEIZE, tid, nullptr, PTRACE_O_TRACEEXEC) != 0) return Errno{};
  tid_ = tid;
  // This fails only if the thread has died or changed its id in an exec.
  if (ptrace(PTRACE_INTERRUPT, tid, nullptr, nullptr) != 0) return Errno{ESRCH};
  return Errno{0};
}

Result<user_regs_struct> Tracee::await_stop() {
  // WNOWAIT leaves a signal with the thread, where it is delivered even if we are killed now.
  // P_ALL, because a thread that execs takes the id of its process.
  siginfo_t event{};
  constexpr int kOptions = WEXITED | WSTOPPED | WNOWAIT | __WALL | __WNOTHREAD;
  if (TEMP_FAILURE_RETRY(waitid(P_ALL, 0, &event, kOptions)) != 0 || event.si_code != CLD_TRAPPED) {
    return Errno{ESRCH};
  }
  tid_ = event.si_pid;
  const int signal = event.si_status & 0xff;
  const int kind = event.si_status >> 8;
  if (kind == PTRACE_EVENT_STOP) {
    group_stop_ = signal != SIGTRAP;
  } else if (kind == PTRACE_EVENT_EXEC) {
    // The kernel refuses all requests under the new id until this report is taken.
    waitid(P_PID, tid_, &event, WSTOPPED | WNOHANG | __WALL | __WNOTHREAD);
  } else {
    signal_ = signal;
  }
  user_regs_struct registers{};
  if (ptrace(PTRACE_GETREGS, tid_, nullptr, &registers) != 0) return Errno{ESRCH};
  return registers;
}

void Tracee::hide_interruption(const user_regs_struct& registers) const {
  // After a group stop the call would have failed without us too.
  if (const auto patch = undo_interruption(registers); patch && !group_stop_) {
    ptrace(PTRACE_POKEUSER, tid_, patch->offset, patch->value);
  }
}

bool Tracee::release() {
  if (tid_ == 0) return true;
  return ptrace(PTRACE_DETACH, std::exchange(tid_, 0), nullptr, uintptr_t(signal_)) == 0;
}

}  // namespace hotstack
