#include "capture/ptrace/stopped.h"

#include <sys/ptrace.h>
#include <sys/uio.h>

#include <cerrno>

namespace hotstack {

std::optional<StoppedThread> read_registers(pid_t tid) {
  user_regs_struct user{};
  iovec place{&user, sizeof user};
  if (ptrace(PTRACE_GETREGSET, tid, NT_PRSTATUS, &place) != 0) return std::nullopt;
  // A thread in 32-bit mode has fewer.
  if (place.iov_len != sizeof user) return StoppedThread{};
  return stopped_with(user, [tid](Address address) {
    errno = 0;
    const uint64_t word = ptrace(PTRACE_PEEKTEXT, tid, address.value, nullptr);
    return errno == 0 ? std::optional(word) : std::nullopt;
  });
}

void write_registers(pid_t tid, user_regs_struct registers) {
  iovec place{&registers, sizeof registers};
  ptrace(PTRACE_SETREGSET, tid, NT_PRSTATUS, &place);
}

}  // namespace hotstack
