// confined RIGHTS COMMAND...: runs a command of root's with less of what hotstack can use.
//   all        as it is
//   proof      no perf events, as under `docker exec --privileged`
//   perf       no kernel stacks, and perf events in user code alone, as for an ordinary user
//   neither    as in a container with SYS_PTRACE
#include <errno.h>
#include <linux/capability.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <stddef.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

#include "targets/target.h"

static void forbid_perf_events(void) {
  struct sock_filter code[] = {
      BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
      BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_perf_event_open, 0, 1),
      BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EPERM),
      BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW)};
  const struct sock_fprog program = {sizeof code / sizeof code[0], code};
  if (prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program) != 0) die("seccomp");
}

static void drop(int capability) {
  if (prctl(PR_CAPBSET_DROP, capability) != 0) die("PR_CAPBSET_DROP");
}

int main(int argc, char** argv) {
  if (argc < 3) return 2;
  const int neither = strcmp(argv[1], "neither") == 0;
  if (neither || strcmp(argv[1], "proof") == 0) forbid_perf_events();
  if (neither || strcmp(argv[1], "perf") == 0) {
    drop(CAP_SYS_ADMIN);
    drop(CAP_PERFMON);
    drop(CAP_SYS_NICE);
  }
  execvp(argv[2], argv + 2);
  die(argv[2]);
}
