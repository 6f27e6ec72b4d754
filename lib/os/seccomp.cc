#include "os/seccomp.h"

#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <sys/wait.h>
#include <unistd.h>

#include <climits>

#include "os/fd.h"

namespace hotstack {
namespace {

constexpr long kImpossiblePid = INT_MAX;

// `reaches_kernel` makes the call, and tells whether the answer was the kernel's own.
bool is_filtered(bool (*reaches_kernel)()) {
  Pipe answer = Pipe::create();
  const pid_t child = fork();
  if (child < 0) return false;
  if (child == 0) {
    prctl(PR_SET_DUMPABLE, 0);  // a kill by the filter would leave a core file
    if (reaches_kernel()) write_all(answer.write.get(), "y");
    _exit(0);
  }
  answer.write.reset();
  const bool silent = read_all(answer.read.get()).value_or("").empty();
  TEMP_FAILURE_RETRY(waitpid(child, nullptr, 0));
  return silent;
}

bool try_ptrace() {
  // PTRACE_SEIZE, whose header is for lib/capture alone. No process has this id.
  constexpr long kSeize = 0x4206;
  return syscall(SYS_ptrace, kSeize, kImpossiblePid, 0L, 0L) < 0 && errno == ESRCH;
}

bool try_reading_memory() {
  char byte = 0;
  const iovec range{&byte, 1};
  return process_vm_readv(kImpossiblePid, &range, 1, &range, 1, 0) < 0 && errno == ESRCH;
}

// Debian's kernel can say EACCES before it looks at the arguments.
bool try_perf_event() {
  return syscall(SYS_perf_event_open, nullptr, kImpossiblePid, -1L, -1L, 0L) < 0 &&
         (errno == EFAULT || errno == EACCES);
}

}  // namespace

const FilteredCalls& filtered_calls() {
  static const FilteredCalls calls =
      prctl(PR_GET_SECCOMP) <= 0
          ? FilteredCalls{}
          : FilteredCalls{is_filtered(try_ptrace), is_filtered(try_reading_memory),
                          is_filtered(try_perf_event)};
  return calls;
}

}  // namespace hotstack
