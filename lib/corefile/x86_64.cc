#include "corefile/x86_64.h"

#include <cerrno>
#include <cstring>

#include "os/syscall_name.h"

namespace hotstack {

CoreThread core_thread_of(const elf_prstatus& status) {
  user_regs_struct r{};
  static_assert(sizeof r == sizeof status.pr_reg);
  std::memcpy(&r, &status.pr_reg, sizeof r);
  CoreThread thread{
      .tid = status.pr_pid, .registers = registers_of(r), .call = {syscall_name(syscall_of(r))}};
  // The dump woke the sleepers, whose calls then failed with EINTR or one of the ERESTART codes.
  const auto result = static_cast<int64_t>(r.rax);
  if (syscall_of(r) >= 0 && (result == -EINTR || (result <= -512 && result >= -516))) {
    thread.state = ThreadState::sleeping;
    thread.call.arguments = {r.rdi, r.rsi, r.rdx, r.r10, r.r8, r.r9};
  }
  return thread;
}

}  // namespace hotstack
