// tenant BUSY SLEEPING: a program that lives near its cgroup's limits, with that many threads. Each
// line of input is a command, and is answered with "done" and a number:
//   hold KIB  takes that much more memory
//   fork N    has N children at once, and counts the forks that failed
#include <sys/wait.h>

#include "targets/target.h"

static char* volatile held;

FRAME void* toil(void* unused) {
  spin_for_ever();
  return unused;
}

FRAME void* doze(void* unused) {
  for (;;) pause();
  return unused;
}

static long fork_at_once(long count) {
  long failed = 0;
  for (long i = 0; i < count; ++i) {
    const pid_t child = fork();
    if (child == 0) _exit(0);
    failed += child < 0;
  }
  // A child counts against the limit until it is waited for.
  while (wait(NULL) > 0) {
  }
  return failed;
}

int main(int argc, char** argv) {
  if (argc < 3) return 2;
  pthread_t thread;
  for (long i = strtol(argv[1], NULL, 10); i > 0; --i) pthread_create(&thread, NULL, toil, NULL);
  for (long i = strtol(argv[2], NULL, 10); i > 0; --i) pthread_create(&thread, NULL, doze, NULL);
  dprintf(STDOUT_FILENO, "ready\n");
  for (char line[64]; fgets(line, sizeof line, stdin) != NULL;) {
    long number = strtol(line + 4, NULL, 10);
    if (line[0] == 'h') memset(held = malloc(number << 10), 1, number << 10);
    if (line[0] == 'f') number = fork_at_once(number);
    dprintf(STDOUT_FILENO, "done %ld\n", number);
  }
  return 0;
}
