// touchy KIND: the main thread could notice even a stop in its own code.
//   winch     it gets SIGWINCH, which it ignores, while another thread waits in epoll_wait
//   late      the same, but only after 0.4 s
//   child     the same with SIGCHLD
//   quiet     the same with no signal, so that nothing could be noticed
//   realtime  it wakes every millisecond under SCHED_FIFO, and counts the sleeps not its own
//   setuid P  it starts the setuid program P, which is this one without arguments
//   launch P  it computes for a moment and then becomes that program
//   attach    a helper attaches to it all the time, as a crash reporter would once
//   traceme   its children ask to be traced
#include <sched.h>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/wait.h>
#ifdef USES_PTRACE
#include <sys/ptrace.h>
#endif

#include "e2e_harm/tally.h"

static void* answer(void* unused) {
  const int events = epoll_create1(0);
  struct epoll_event event = {.events = EPOLLIN};
  epoll_ctl(events, EPOLL_CTL_ADD, STDIN_FILENO, &event);
  for (char line[32];;) {
    while (epoll_wait(events, &event, 1, -1) < 0) ++faults;
    if (read(STDIN_FILENO, line, sizeof line) <= 0) _exit(0);
    dprintf(STDOUT_FILENO, "counts %ld %ld\n", (long)tries, (long)faults);
  }
  return unused;
}

FRAME void compute(int64_t nanoseconds) { compute_for(nanoseconds); }

static void get_signals(int signal, int delay, int gap) {
  const pid_t self = getpid();
  if (signal != 0 && fork_helper() == 0) {
    for (usleep(delay); kill(self, signal) == 0;) usleep(gap);
    _exit(0);
  }
  for (;; ++tries) compute(1000000);
}

static void start_children(void) {
  for (;; ++tries) {
    if (bare_fork() == 0) {
      usleep(2000 + tries % 7 * 300);
      _exit(0);
    }
    compute(3000000);
    while (waitpid(-1, NULL, WNOHANG) > 0) {
    }
  }
}

static long sleeps(void) {
  struct rusage usage;
  getrusage(RUSAGE_THREAD, &usage);
  return usage.ru_nvcsw;
}

static void keep_deadlines(void) {
  if (sched_setscheduler(0, SCHED_FIFO, &(struct sched_param){10}) != 0) die("SCHED_FIFO");
  for (compute(1000);; usleep(700)) {
    const long before = sleeps();
    compute(300000);
    tally(sleeps() == before);
  }
}

static void run_for_ever(int (*child)(const char*), const char* argument) {
  for (int status = 0;; tally(status == 0)) {
    if (bare_fork() == 0) _exit(child(argument));
    wait(&status);
  }
}

static int run_program(const char* path) { return execl(path, path, NULL); }

#ifdef USES_PTRACE
static int ask_to_be_traced(const char* unused) {
  (void)unused;
  compute(200000);
  return ptrace(PTRACE_TRACEME, 0, 0, 0) != 0;
}

static void be_attached_to(void) {
  atomic_long* counts =
      mmap(NULL, 2 * sizeof *counts, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  const pid_t self = getpid();
  prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY);
  if (fork_helper() == 0) {
    for (int status = 0;; usleep(2000)) {
      ++counts[0];
      if (ptrace(PTRACE_SEIZE, self, 0, 0) != 0) {
        ++counts[1];
        continue;
      }
      ptrace(PTRACE_INTERRUPT, self, 0, 0);
      waitpid(self, &status, __WALL);
      ptrace(PTRACE_DETACH, self, 0, 0);
    }
  }
  for (;;) {
    compute(1000000);
    tries = counts[0];
    faults = counts[1];
  }
}
#endif

int main(int argc, char** argv) {
  if (argc < 2) return geteuid() == getuid();
  const char* kind = argv[1];
  start_thread_at(answer, NULL);
  say_ready();
  // An emulated hotstack takes longer than a millisecond to let go.
  const int gap = getenv("HOTSTACK_EMULATED") != NULL ? 30000 : 1000;
  if (strcmp(kind, "winch") == 0) get_signals(SIGWINCH, 0, gap);
  if (strcmp(kind, "late") == 0) get_signals(SIGWINCH, 400000, 10000);
  if (strcmp(kind, "quiet") == 0) get_signals(0, 0, 0);
  if (strcmp(kind, "child") == 0) start_children();
  if (strcmp(kind, "realtime") == 0) keep_deadlines();
  if (strcmp(kind, "setuid") == 0) run_for_ever(run_program, argv[2]);
  if (strcmp(kind, "launch") == 0) {
    compute(120000000);
    return run_program(argv[2]);
  }
#ifdef USES_PTRACE
  if (strcmp(kind, "attach") == 0) be_attached_to();
  if (strcmp(kind, "traceme") == 0) run_for_ever(ask_to_be_traced, NULL);
#endif
  return 2;
}
