// A job that does what each line of its input says, beside a sleeping thread, and ends with status
// 0 at the end of that input. Its arguments are taken as the first lines.
//   segv bus ill fpe abort trap sys xcpu xfsz  dies of that signal
//   in_thread, overflow, reraise, seccomp      dies in another thread, of recursion, from its own
//                                              handler, or by a filter
//   stray          calls through a bad pointer
//   child          has a child process die of SIGSEGV, and prints its signal
//   survive        takes a thousand faults in a handler, and ignores a SIGABRT
//   spin, grow     goes on for ever in `spin`; takes 200 MB
//   work, pump     goes on for ever between two functions; with one stack, but I/O on a socket
//   catch N        counts signal N from now on, and says "caught COUNT" at each
//   time_signals   prints the nanoseconds that a handled signal takes
//   time_forks     prints the nanoseconds that a short child process takes
//   ignored        prints how many of 100 ignored signals interrupt epoll_wait
//   exit N
#include <errno.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <semaphore.h>
#include <setjmp.h>
#include <signal.h>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "targets/target.h"

static int* volatile nowhere = (int*)0x1234;
static volatile int zero;
static volatile sig_atomic_t caught;
static sigjmp_buf recovery;

FRAME void store_through(volatile int* pointer) { *pointer = 1; }

FRAME void segv(void) { store_through(nowhere); }

FRAME void bus(void) {
  store_through(mmap(NULL, 4096, PROT_WRITE, MAP_SHARED, memfd_create("empty", 0), 0));
}

FRAME void stray(void) { ((void (*)(void))nowhere)(); }

FRAME void ill(void) { illegal_instruction(); }

FRAME void fpe(void) { zero = getpid() / zero; }

FRAME void give_up(void) { abort(); }

#ifdef __x86_64__
FRAME void trap(void) { __asm__ volatile("int3"); }
#else
FRAME void trap(void) { __asm__ volatile("brk #0"); }
#endif

static void make_forbidden_call(unsigned action) {
  struct sock_filter code[] = {
      BPF_STMT(BPF_LD | BPF_W | BPF_ABS, 0), BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_getsid, 0, 1),
      BPF_STMT(BPF_RET | BPF_K, action), BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW)};
  prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
  if (prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &(struct sock_fprog){4, code}) != 0) die("filter");
  getsid(0);
}

FRAME void sys(void) { make_forbidden_call(SECCOMP_RET_TRAP); }

FRAME void seccomp(void) { make_forbidden_call(SECCOMP_RET_KILL_PROCESS); }

FRAME void spin(void) { spin_for_ever(); }

FRAME void xcpu(void) {
  setrlimit(RLIMIT_CPU, &(struct rlimit){0, 100});
  spin();
}

FRAME void xfsz(void) {
  setrlimit(RLIMIT_FSIZE, &(struct rlimit){0, 0});
  write(memfd_create("limited", 0), "x", 1);
}

FRAME void* faulty_thread(void* unused) {
  pthread_setname_np(pthread_self(), "faulty");
  segv();
  return unused;
}

FRAME void in_thread(void) { pthread_join(start_thread_at(faulty_thread, NULL), NULL); }

FRAME void overflow(void) {
  volatile char room[4096];
  room[0] = 0;
  if (room[0] == 0) overflow();
}

FRAME void last_words(int number) {
  signal(number, SIG_DFL);
  raise(number);
}

FRAME void reraise(void) {
  signal(SIGSEGV, last_words);
  segv();
}

FRAME void child(void) {
  const pid_t pid = fork();
  if (pid == 0) segv();
  int status = 0;
  waitpid(pid, &status, 0);
  dprintf(STDOUT_FILENO, "child %d\n", WTERMSIG(status));
}

static void recover(int number) { siglongjmp(recovery, number); }

FRAME void survive(void) {
  signal(SIGSEGV, recover);
  for (volatile int i = 0; i < 1000; ++i) {
    if (sigsetjmp(recovery, 1) == 0) segv();
  }
  signal(SIGABRT, SIG_IGN);
  raise(SIGABRT);
  dprintf(STDOUT_FILENO, "survived\n");
}

FRAME void grow(void) {
  if (mmap(NULL, 200 << 20, PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE, -1, 0) ==
      MAP_FAILED)
    die("memory");
}

FRAME void one_step(void) { usleep(17000); }

FRAME void other_step(void) { usleep(13000); }

FRAME void work(void) {
  for (;;) one_step(), other_step();
}

FRAME void* receive(void* socket) {
  for (char byte; recv(*(int*)socket, &byte, 1, 0) == 1;) {
  }
  return NULL;
}

FRAME void pump(void) {
  int ends[2];
  socketpair(AF_UNIX, SOCK_STREAM, 0, ends);
  start_thread_at(receive, &ends[0]);
  while (send(ends[1], "x", 1, 0) == 1) usleep(20000);
}

static void count(int number) {
  char line[] = "caught 0\n";
  line[7] += ++caught;
  (void)number;
  write(STDOUT_FILENO, line, sizeof line - 1);
}

static void do_nothing(int number) { (void)number; }

FRAME void time_signals(void) {
  signal(SIGUSR2, do_nothing);
  const int64_t start = now_ns();
  for (int i = 0; i < 20000; ++i) raise(SIGUSR2);
  dprintf(STDOUT_FILENO, "took %ld\n", (now_ns() - start) / 20000);
}

FRAME void time_forks(void) {
  const int64_t start = now_ns();
  for (int i = 0; i < 1000; ++i) {
    if (fork() == 0) _exit(0);
    wait(NULL);
  }
  dprintf(STDOUT_FILENO, "took %ld\n", (now_ns() - start) / 1000);
}

FRAME void ignored(void) {
  const int set = epoll_create1(0);
  int interrupted = 0;
  timer_t timer;
  struct sigevent event = {.sigev_notify = SIGEV_THREAD_ID, .sigev_signo = SIGWINCH};
  event._sigev_un._tid = gettid();
  timer_create(CLOCK_MONOTONIC, &event, &timer);
  for (int i = 0; i < 100; ++i) {
    timer_settime(timer, 0, &(struct itimerspec){.it_value.tv_nsec = 1000000}, NULL);
    interrupted += epoll_wait(set, &(struct epoll_event){0}, 1, 5) < 0 && errno == EINTR;
  }
  dprintf(STDOUT_FILENO, "interrupted %d\n", interrupted);
}

FRAME void obey(const char* line) {
  static const struct {
    const char* word;
    void (*action)(void);
  } kActions[] = {{"segv", segv},
                  {"bus", bus},
                  {"stray", stray},
                  {"ill", ill},
                  {"fpe", fpe},
                  {"abort", give_up},
                  {"trap", trap},
                  {"sys", sys},
                  {"xcpu", xcpu},
                  {"xfsz", xfsz},
                  {"in_thread", in_thread},
                  {"overflow", overflow},
                  {"reraise", reraise},
                  {"seccomp", seccomp},
                  {"child", child},
                  {"survive", survive},
                  {"spin", spin},
                  {"grow", grow},
                  {"work", work},
                  {"pump", pump},
                  {"time_signals", time_signals},
                  {"time_forks", time_forks},
                  {"ignored", ignored}};
  for (size_t i = 0; i < sizeof kActions / sizeof *kActions; ++i) {
    if (strcmp(line, kActions[i].word) == 0) kActions[i].action();
  }
  if (strncmp(line, "exit ", 5) == 0) _exit((int)strtol(line + 5, NULL, 10));
  if (strncmp(line, "catch ", 6) == 0) signal((int)strtol(line + 6, NULL, 10), count);
  dprintf(STDOUT_FILENO, "done %s\n", line);
}

FRAME void* bystander(void* started) {
  pthread_setname_np(pthread_self(), "bystander");
  sem_post(started);
  for (;;) pause();
  return NULL;
}

FRAME int next_line(char* line, int size) {
  if (fgets(line, size, stdin) == NULL) return 0;
  line[strcspn(line, "\n")] = 0;
  return 1;
}

int main(int argc, char** argv) {
  struct rlimit core;
  getrlimit(RLIMIT_CORE, &core);
  core.rlim_cur = 0;
  setrlimit(RLIMIT_CORE, &core);
  // Under Yama, a debugger is no ancestor.
  prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY);
  sem_t started;
  sem_init(&started, 0, 0);
  start_thread_at(bystander, &started);
  sem_wait(&started);
  dprintf(STDOUT_FILENO, "ready %d\n", getpid());
  for (int i = 1; i < argc; ++i) obey(argv[i]);
  for (char line[64]; next_line(line, sizeof line);) obey(line);
  return 0;
}
