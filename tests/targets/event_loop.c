// event_loop idle|busy|bursts|spells: waits in the calls that a stop makes fail with EINTR, and
// counts what should never happen. `bursts` is `busy` with pauses, in which every thread can be
// seen to wait. With `spells`, one thread computes for long between its waits. A line of input
// makes it print: rounds, interruptions, timeouts that came early, and those that came after twice
// their time.
#include <errno.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/epoll.h>
#include <sys/socket.h>

#include "targets/target.h"

static atomic_long rounds;
static atomic_long interrupted;
static atomic_long early;
static atomic_long late;
static int timeout_ms;
static long work;
static int64_t spell_ns;
static int pauses;

FRAME void spell(void) {
  for (const int64_t end = now_ns() + spell_ns; now_ns() < end;) burn(10000);
}

static void judge(long result, int64_t began) {
  const int64_t took_ms = (now_ns() - began) / 1000000;
  if (result < 0 && errno == EINTR) {
    ++interrupted;
  } else if (took_ms < timeout_ms - 4) {  // sockets count in jiffies
    ++early;
  } else if (took_ms > 2 * timeout_ms + 1000) {
    ++late;
  }
  ++rounds;
  burn(work);
  spell();
}

FRAME void* in_epoll(void* unused) {
  const int set = epoll_create1(0);
  for (struct epoll_event event;;) {
    const int64_t began = now_ns();
    judge(epoll_wait(set, &event, 1, timeout_ms), began);
  }
  return unused;
}

FRAME void* in_sigtimedwait(void* unused) {
  sigset_t signals;
  sigemptyset(&signals);
  sigaddset(&signals, SIGUSR2);
  for (const struct timespec timeout = {0, timeout_ms * 1000000L};;) {
    const int64_t began = now_ns();
    judge(sigtimedwait(&signals, NULL, &timeout), began);
  }
  return unused;
}

FRAME void* in_recv(void* unused) {
  int ends[2];
  socketpair(AF_UNIX, SOCK_STREAM, 0, ends);
  const struct timeval timeout = {0, timeout_ms * 1000L};
  setsockopt(ends[0], SOL_SOCKET, SO_RCVTIMEO, &timeout, sizeof timeout);
  for (char byte;;) {
    const int64_t began = now_ns();
    judge(recv(ends[0], &byte, 1, 0), began);
  }
  return unused;
}

// Two of these wake each other as fast as they can, and so are often stopped on their way in.
FRAME void* in_ping_pong(void* argument) {
  const int socket = *(int*)argument;
  const int set = epoll_create1(0);
  struct epoll_event event = {.events = EPOLLIN};
  epoll_ctl(set, EPOLL_CTL_ADD, socket, &event);
  for (char byte = 0;; ++rounds) {
    if (epoll_wait(set, &event, 1, 60000) < 0) {
      ++interrupted;
      continue;
    }
    read(socket, &byte, 1);
    if (pauses && now_ns() / 10000000 % 3 == 0) epoll_wait(set, &event, 1, 10);
    write(socket, &byte, 1);
  }
  return argument;
}

int main(int argc, char** argv) {
  pauses = argc > 1 && strcmp(argv[1], "bursts") == 0;
  const int busy = pauses || (argc > 1 && strcmp(argv[1], "busy") == 0);
  timeout_ms = busy ? 1 : 100;
  work = busy ? 500000 : 0;
  if (argc > 1 && strcmp(argv[1], "spells") == 0) spell_ns = 400000000;
  start_thread_at(in_epoll, NULL);
  if (spell_ns == 0) {
    start_thread_at(in_sigtimedwait, NULL);
    start_thread_at(in_recv, NULL);
  }
  static int ends[2];
  if (busy) {
    socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, ends);
    write(ends[0], "", 1);
    start_thread_at(in_ping_pong, &ends[0]);
    start_thread_at(in_ping_pong, &ends[1]);
  }
  say_ready();
  for (char line[32]; fgets(line, sizeof line, stdin) != NULL;) {
    dprintf(STDOUT_FILENO, "counts %ld %ld %ld %ld\n", (long)rounds, (long)interrupted, (long)early,
            (long)late);
  }
  _exit(0);
}
