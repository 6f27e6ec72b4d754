#include "corefile/core_thread.h"

#include <cstring>

#include "arch/syscall_name.h"

namespace hotstack {

CoreThread core_thread_of(const elf_prstatus& status, const WordReader& read) {
  user_regs_struct user{};
  static_assert(sizeof user == sizeof status.pr_reg);
  std::memcpy(&user, &status.pr_reg, sizeof user);
  const StoppedThread stopped = stopped_with(user, read);
  CoreThread thread{.tid = status.pr_pid,
                    .registers = stopped.registers,
                    .call = {syscall_name(stopped.syscall)}};
  // The dump woke the sleepers.
  if (stopped.was_woken_in_call()) {
    thread.state = ThreadState::sleeping;
    thread.call.arguments = arguments_of(thread.registers);
  }
  return thread;
}

}  // namespace hotstack
