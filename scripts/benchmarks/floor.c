// floor TID SECONDS: the least that a sampler with ptrace can cost. At 99 Hz it stops the
// thread from the thread's own CPU, copies 16 KiB of its stack and lets go. Prints the stops made.
#include <elf.h>
#include <fcntl.h>
#include <sched.h>
#include <sys/ptrace.h>
#include <sys/uio.h>
#include <sys/user.h>
#include <sys/wait.h>

#include "targets/target.h"

#ifdef __x86_64__
#define STACK_POINTER rsp
#else
#define STACK_POINTER sp
#endif

static void move_to_cpu_of(int stat_file) {
  char text[1024] = "";
  pread(stat_file, text, sizeof text - 1, 0);
  const char* field = strrchr(text, ')');
  for (int number = 2; number < 39 && field != NULL; ++number) field = strchr(field + 1, ' ');
  if (field == NULL) die("stat");
  cpu_set_t cpus;
  CPU_ZERO(&cpus);
  CPU_SET(strtol(field, NULL, 10), &cpus);
  sched_setaffinity(0, sizeof cpus, &cpus);
}

int main(int argc, char** argv) {
  if (argc != 3) return 2;
  const pid_t tid = (pid_t)strtol(argv[1], NULL, 10);
  const long stops = (long)(strtod(argv[2], NULL) * 99);
  char path[64];
  snprintf(path, sizeof path, "/proc/%d/task/%d/stat", tid, tid);
  const int stat_file = open(path, O_RDONLY);
  const struct sched_param priority = {1};
  sched_setscheduler(0, SCHED_FIFO, &priority);

  static char copy[16 << 10];
  int64_t due = now_ns();
  for (long i = 0; i < stops; ++i) {
    due += 1000000000 / 99;
    const struct timespec time = {due / 1000000000, due % 1000000000};
    clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &time, NULL);
    move_to_cpu_of(stat_file);
    struct user_regs_struct registers;
    if (ptrace(PTRACE_SEIZE, tid, 0, 0) != 0 || ptrace(PTRACE_INTERRUPT, tid, 0, 0) != 0 ||
        waitpid(tid, NULL, __WALL) != tid ||
        ptrace(PTRACE_GETREGSET, tid, NT_PRSTATUS, &(struct iovec){&registers, sizeof registers}) !=
            0) {
      die("ptrace");
    }
    const struct iovec here = {copy, sizeof copy};
    const struct iovec there = {(void*)registers.STACK_POINTER, sizeof copy};
    process_vm_readv(tid, &here, 1, &there, 1, 0);
    ptrace(PTRACE_DETACH, tid, 0, 0);
  }
  printf("%ld\n", stops);
  return 0;
}
