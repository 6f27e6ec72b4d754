// `crowd COUNT [ranks]`: a parent and COUNT workers that wait for a signal, but for worker 7, which
// is stuck in a read. With `ranks`, each has a rank as a launcher would give it.
#include <signal.h>
#include <sys/prctl.h>

#include "targets/target.h"

static volatile int never;

FRAME static void await_work(void) {
  while (!never) pause();
}

FRAME static void read_config(void) {
  int ends[2];
  char byte;
  pipe(ends);
  while (!never) read(ends[0], &byte, 1);
}

// The parent learns that all have got this far when the last of them closes the pipe.
FRAME static int work(int number, int started) {
  close(started);
  number == 7 ? read_config() : await_work();
  return 0;
}

int main(int argc, char** argv) {
  if (argc == 4) return work((int)strtol(argv[2], NULL, 10), (int)strtol(argv[3], NULL, 10));
  int started[2];
  pipe(started);
  for (int number = 0; number < (int)strtol(argv[1], NULL, 10); ++number) {
    const pid_t child = fork();
    if (child < 0) die("fork");
    if (child > 0) continue;
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    if (argc == 2) return work(number, started[1]);
    char rank[16];
    char fd[16];
    snprintf(rank, sizeof rank, "%d", number);
    snprintf(fd, sizeof fd, "%d", started[1]);
    setenv("PMI_RANK", rank, 1);
    execl(argv[0], argv[0], "worker", rank, fd, NULL);
    die("exec");
  }
  close(started[1]);
  char byte;
  read(started[0], &byte, 1);
  say_ready();
  while (read(STDIN_FILENO, &byte, 1) > 0) {
  }
}
