// lodger [KIB]: a container's program. It holds that much memory, one thread spins, and one sleeps
// in a call that a stop would make fail. It prints a line if that ever happens.
#include <sys/epoll.h>

#include "targets/target.h"

static char* volatile held;

FRAME void* toil(void* unused) {
  // The clock is read in the vdso.
  while (now_ns() > 0) burn(100000);
  return unused;
}

FRAME void doze(void) {
  struct epoll_event event;
  for (const int poller = epoll_create1(0);;) {
    if (epoll_wait(poller, &event, 1, -1) < 0) perror("harmed");
  }
}

int main(int argc, char** argv) {
  const size_t size = argc > 1 ? strtoul(argv[1], NULL, 10) << 10 : 1;
  memset(held = malloc(size), 1, size);
  start_thread_at(toil, NULL);
  say_ready();
  doze();
}
