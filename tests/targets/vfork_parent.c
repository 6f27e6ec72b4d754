// A thread in D state, as the parent of a vfork child that never calls exec, beside a busy one.
// A line of input ends the child, and the thread then says "woke".
#include <signal.h>
#include <sys/prctl.h>

#include "targets/target.h"

FRAME void* neighbour(void* unused) {
  spin_for_ever();
  return unused;
}

FRAME void spawn(void) {
  if (vfork() == 0) {
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    say_ready();
    char byte;
    read(STDIN_FILENO, &byte, 1);
    _exit(0);
  }
  dprintf(STDOUT_FILENO, "woke\n");
}

int main(void) {
  start_thread_at(neighbour, NULL);
  spawn();
  for (;;) pause();
}
