// For targets that count what goes wrong. Each line of input makes them print both counts.
#pragma once

#include <signal.h>
#include <stdatomic.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

#include "targets/target.h"

static atomic_long tries;
static atomic_long faults;

INLINE void tally(int right) {
  faults += !right;
  ++tries;
}

INLINE void answer_for_ever(void) {
  for (char line[32]; read(STDIN_FILENO, line, sizeof line) > 0;) {
    dprintf(STDOUT_FILENO, "counts %ld %ld\n", (long)tries, (long)faults);
  }
  _exit(0);
}

INLINE void compute_for(int64_t nanoseconds) {
  for (const int64_t end = now_ns() + nanoseconds; now_ns() < end;) burn(2000);
}

// glibc 2.41's fork blocks all signals for a moment. An ignored one is then queued, and interrupts
// another thread's wait with no tracer to blame.
INLINE pid_t bare_fork(void) { return (pid_t)syscall(SYS_clone, SIGCHLD, 0, 0, 0, 0); }

// Like fork, but the child ends with us and keeps none of our standard descriptors.
INLINE pid_t fork_helper(void) {
  const pid_t child = bare_fork();
  if (child != 0) return child;
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  for (int fd = 0; fd < 3; ++fd) close(fd);
  return 0;
}
