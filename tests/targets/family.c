// Has a child at once, and for each line of input another, with a child of its own.
// family thread: on input, a thread forks and ends, while the main thread sleeps on.
// family COUNT: on input, works, forks and sleeps, and so do that many generations after it.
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

FRAME void relay(long generations) {
  for (; generations > 0; --generations) {
    for (const int64_t end = now_ns() + 5000000; now_ns() < end;) burn(100);
    if (fork() != 0) pause();
  }
  late_grandchild();
}

FRAME void* brief_parent(void* unused) {
  if (getchar() != EOF && fork() == 0) late_grandchild();
  return unused;
}

int main(int argc, char** argv) {
  if (fork() == 0) early_child();
  if (argc > 1 && strcmp(argv[1], "thread") == 0) {
    start_thread_at(brief_parent, NULL);
    for (;;) pause();
  }
  if (argc > 1 && getchar() != EOF) relay(strtol(argv[1], NULL, 10));
  for (char line[32]; fgets(line, sizeof line, stdin) != NULL;) {
    if (fork() == 0) late_child();
  }
  return 0;
}
