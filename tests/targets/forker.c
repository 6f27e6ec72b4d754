// Starts children all the time, with no handler for SIGCHLD, beside a thread in epoll_wait. A line
// of input makes it print the children so far, and how often that call has failed.
#include <stdatomic.h>
#include <sys/epoll.h>
#include <sys/wait.h>

#include "targets/target.h"

static atomic_long children;
static atomic_long interrupted;

static void* answer(void* unused) {
  const int events = epoll_create1(0);
  struct epoll_event event = {.events = EPOLLIN};
  epoll_ctl(events, EPOLL_CTL_ADD, STDIN_FILENO, &event);
  for (char line[32];;) {
    while (epoll_wait(events, &event, 1, -1) < 0) ++interrupted;
    if (read(STDIN_FILENO, line, sizeof line) <= 0) _exit(0);
    dprintf(STDOUT_FILENO, "counts %ld %ld\n", (long)children, (long)interrupted);
  }
  return unused;
}

FRAME void start_children(void) {
  for (;; ++children) {
    if (fork() == 0) {
      usleep(20000);
      _exit(0);
    }
    if (children == 0) say_ready();
    burn(2000000);
    while (waitpid(-1, NULL, WNOHANG) > 0) {
    }
  }
}

int main(void) {
  start_thread_at(answer, NULL);
  start_children();
}
