// Has a child at once, and for each line of input another, with a child of its own.
#include <signal.h>
#include <sys/prctl.h>

#include "targets/target.h"

FRAME void early_child(void) {
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  say_ready();
  for (;;) pause();
}

FRAME void late_grandchild(void) {
  dprintf(STDOUT_FILENO, "born\n");
  for (;;) pause();
}

FRAME void late_child(void) {
  if (fork() == 0) late_grandchild();
  for (;;) pause();
}

int main(void) {
  if (fork() == 0) early_child();
  for (char line[32]; fgets(line, sizeof line, stdin) != NULL;) {
    if (fork() == 0) late_child();
  }
  return 0;
}
