// The target of scripts/soak, and of the tests about signals. Its threads compute, wait in epoll,
// fork, and come and go, and each checks what it can. Each line of input is a command:
//   signals N  has a child process queue N numbered signals, and answers when all have come
//   check      waits until every thread has got on, and prints the counts below
//   exec       execs itself from a thread that is not the main one; the counts start again
#include <errno.h>
#include <sched.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/epoll.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include "targets/target.h"

enum { kComputers = 2, kLoop = kComputers, kChurn, kThreads };

static atomic_long progress[kThreads];
static atomic_long received;
static atomic_long doubled;
static atomic_long interrupted;
static atomic_long wrong_sums;
static atomic_long wrong_statuses;
static atomic_char* seen;
static char** arguments;

static void on_signal(int number, siginfo_t* info, void* context) {
  (void)number, (void)context;
  if (seen[info->si_value.sival_int]++ != 0) ++doubled;
  ++received;
}

FRAME uint64_t sum(uint64_t seed) {
  for (int i = 0; i < 20000; ++i) seed = seed * 6364136223846793005U + (seed >> 33);
  return seed;
}

// Only these threads take the signals, so that no handler explains an EINTR elsewhere.
FRAME void* compute(void* counter) {
  sigset_t signals;
  sigemptyset(&signals);
  pthread_sigmask(SIG_SETMASK, &signals, NULL);
  for (const uint64_t expected = sum(1);; ++*(atomic_long*)counter) {
    if (sum(1) != expected) ++wrong_sums;
  }
  return NULL;
}

FRAME void* event_loop(void* unused) {
  const int set = epoll_create1(0);
  for (struct epoll_event event;; ++progress[kLoop]) {
    if (epoll_wait(set, &event, 1, 1) < 0) ++interrupted;
    burn(300000);
  }
  return unused;
}

FRAME void* short_lived(void* unused) {
  burn(300000);
  return unused;
}

FRAME void* churn(void* unused) {
  for (;; ++progress[kChurn]) {
    // The kernel refuses a new thread while another one is in exec.
    pthread_t thread;
    if (pthread_create(&thread, NULL, short_lived, NULL) == 0) pthread_join(thread, NULL);
    const pid_t child = fork();
    if (child == 0) {
      burn(1000000);
      _exit(42);
    }
    int status = 0;
    if (waitpid(child, &status, 0) != child || status != 42 << 8) ++wrong_statuses;
    usleep(3000);
  }
  return unused;
}

static void send_signals(int count) {
  seen = calloc(count, 1);
  const long goal = received + count;
  const pid_t self = getpid();
  const pid_t sender = fork();
  for (int i = 0; sender == 0 && i < count; ++i) {
    while (sigqueue(self, SIGRTMIN, (union sigval){i}) != 0 && errno == EAGAIN) sched_yield();
    // In bursts, so that they are spread over many stops.
    if (i % 16 == 0) usleep(100);
  }
  if (sender == 0) _exit(0);
  waitpid(sender, NULL, 0);
  // Give up on the rest when the threads that take them have got on and none has come.
  for (long before = -1; received < goal && before != received;) {
    before = received;
    for (int i = 0; i < kComputers; ++i) {
      for (const long rounds = progress[i] + 100; progress[i] < rounds;) usleep(1000);
    }
  }
  long lost = 0;
  for (int i = 0; i < count; ++i) lost += seen[i] == 0;
  dprintf(STDOUT_FILENO, "lost %ld\n", lost);
}

static void* exec_again(void* unused) {
  execv(arguments[0], arguments);
  die("exec");
  return unused;
}

int main(int argc, char** argv) {
  (void)argc;
  arguments = argv;
  sigset_t signals;
  sigemptyset(&signals);
  sigaddset(&signals, SIGRTMIN);
  sigaddset(&signals, SIGCHLD);
  sigprocmask(SIG_SETMASK, &signals, NULL);
  const struct sigaction action = {.sa_sigaction = on_signal, .sa_flags = SA_SIGINFO};
  sigaction(SIGRTMIN, &action, NULL);
  // An exec in the middle of a fork leaves a child behind.
  while (wait(NULL) > 0) {
  }
  for (int i = 0; i < kComputers; ++i) start_thread_at(compute, &progress[i]);
  start_thread_at(event_loop, NULL);
  start_thread_at(churn, NULL);
  say_ready();

  for (char line[32]; fgets(line, sizeof line, stdin) != NULL;) {
    if (line[0] == 's') send_signals((int)strtol(line + strlen("signals"), NULL, 10));
    if (line[0] == 'e') pthread_join(start_thread_at(exec_again, NULL), NULL);
    if (line[0] != 'c') continue;
    for (int i = 0; i < kThreads; ++i) {
      for (const long rounds = progress[i] + 2; progress[i] < rounds;) usleep(500);
    }
    dprintf(STDOUT_FILENO, "counts doubled %ld interrupted %ld wrong_sums %ld wrong_statuses %ld\n",
            (long)doubled, (long)interrupted, (long)wrong_sums, (long)wrong_statuses);
  }
  _exit(0);
}
