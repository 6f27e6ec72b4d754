#include "target/seccomp.h"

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

// A call that passes the filter goes on to find no such process.
bool passes_filter(long (*call)()) {
  Pipe answer = Pipe::create();
  const pid_t child = fork();
  if (child < 0) return true;
  if (child == 0) {
    prctl(PR_SET_DUMPABLE, 0);  // a kill by the filter would leave a core file
    if (call() < 0 && errno == ESRCH) write_all(answer.write.get(), "y");
    _exit(0);
  }
  answer.write.reset();
  const bool passed = !read_all(answer.read.get()).value_or("").empty();
  TEMP_FAILURE_RETRY(waitpid(child, nullptr, 0));
  return passed;
}

long try_ptrace() {
  constexpr long kSeize = 0x4206;
  return syscall(SYS_ptrace, kSeize, kImpossiblePid, 0L, 0L);
}

long try_reading_memory() {
  char byte = 0;
  const iovec range{&byte, 1};
  return process_vm_readv(kImpossiblePid, &range, 1, &range, 1, 0);
}

}  // namespace

std::vector<std::string> find_filtered_calls() {
  std::vector<std::string> calls;
  if (!passes_filter(try_ptrace)) calls.emplace_back("ptrace");
  if (!passes_filter(try_reading_memory)) calls.emplace_back("process_vm_readv");
  return calls;
}

}  // namespace hotstack
