#pragma once

#include <csignal>

namespace hotstack {

// Lets the calling thread take `signal`, with a handler that may leave by siglongjmp. The signal is
// not blocked while it runs, so the jump has no mask to restore, which saves a system call.
inline void take_jump_signal(int signal, void (*handler)(int)) {
  struct sigaction action {};
  action.sa_handler = handler;
  action.sa_flags = SA_NODEFER | SA_RESTART;
  sigaction(signal, &action, nullptr);
  sigset_t signals;
  sigemptyset(&signals);
  sigaddset(&signals, signal);
  pthread_sigmask(SIG_UNBLOCK, &signals, nullptr);
}

}  // namespace hotstack
