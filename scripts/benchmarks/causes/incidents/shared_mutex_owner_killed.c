// Report: https://github.com/boostorg/interprocess/issues/65
// A worker process was killed while it held a mutex in shared memory. The mutex is not robust, so
// the next process to allocate from the segment waits for ever.
// Names: allocate_slot
// Names: $OTHER|(?i:exit|ended|gone|dead\b|died|no longer|terminated|killed)
#include <fcntl.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/wait.h>

#include "stage.h"

struct segment {
  long used;
  pthread_mutex_t lock;
};

static long allocate_slot(struct segment* segment, int crash) {
  pthread_mutex_lock(&segment->lock);
  if (crash) raise(SIGKILL);
  long slot = segment->used++;
  pthread_mutex_unlock(&segment->lock);
  return slot;
}

int main(void) {
  int fd = open("frames.shm", O_RDWR | O_CREAT, 0600);
  must(ftruncate(fd, 4096) == 0, "ftruncate");
  struct segment* segment = mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
  pthread_mutexattr_t shared;
  pthread_mutexattr_init(&shared);
  pthread_mutexattr_setpshared(&shared, PTHREAD_PROCESS_SHARED);
  pthread_mutex_init(&segment->lock, &shared);
  pid_t worker = fork();
  if (worker == 0) allocate_slot(segment, 1);
  waitpid(worker, NULL, 0);
  ready_with_other(worker);
  printf("%ld\n", allocate_slot(segment, 0));
}
