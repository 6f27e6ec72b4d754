#pragma once

#include <sys/types.h>
#include <sys/wait.h>

#include <csignal>
#include <cstring>
#include <string>

namespace hotstack {

// How a process ended.
struct Ending {
  pid_t pid = 0;
  int status = 0;  // as a shell gives it
  int signal = 0;  // 0 if it exited

  // From what `waitid` says of a process that has ended.
  static Ending of(const siginfo_t& event) {
    const bool exited = event.si_code == CLD_EXITED;
    return {event.si_pid, event.si_status + (exited ? 0 : 128), exited ? 0 : event.si_status};
  }
};

// What `waitpid` says of a process that has ended, as a shell gives it.
inline int shell_status(int status) {
  return WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status);
}

// Whether a death by `signal` is a crash, rather than somebody's wish.
inline bool is_crash_signal(int signal) {
  for (const int crash :
       {SIGSEGV, SIGBUS, SIGILL, SIGFPE, SIGABRT, SIGSYS, SIGTRAP, SIGXCPU, SIGXFSZ}) {
    if (signal == crash) return true;
  }
  return false;
}

// Whether an instruction raised it, and so will again when it is tried again. It has an address.
inline bool is_fault(int signal, int code) {
  return (signal == SIGSEGV || signal == SIGBUS || signal == SIGILL || signal == SIGFPE) &&
         code > 0 && code != SI_KERNEL && !(signal == SIGBUS && code == BUS_MCEERR_AO);
}

// `SIGSEGV`.
inline std::string signal_name(int signal) {
  const char* name = sigabbrev_np(signal);
  return name != nullptr ? std::string("SIG") + name : "signal " + std::to_string(signal);
}

}  // namespace hotstack
