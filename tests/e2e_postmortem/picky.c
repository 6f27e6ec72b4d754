// Needs ten descriptors for each of $OMP_NUM_THREADS. Without them it hangs in D state, or with an
// argument it exits with status 3, once it has read a line.
#include <signal.h>
#include <sys/prctl.h>

#include "targets/target.h"

FRAME int has_room(void) {
  const char* threads = getenv("OMP_NUM_THREADS");
  const long wanted = 10 * (threads == NULL ? 1 : strtol(threads, NULL, 10));
  return close(dup2(STDIN_FILENO, (int)wanted)) == 0;
}

FRAME void rest(void) {
  say_ready();
  char byte;
  read(STDIN_FILENO, &byte, 1);
}

int main(int argc, char** argv) {
  (void)argv;
  const int fine = has_room();
  if (!fine && argc == 1 && vfork() == 0) {
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    rest();
    _exit(0);
  }
  rest();
  return fine ? 0 : 3;
}
