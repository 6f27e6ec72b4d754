#include "corefile/core_thread.h"

#include <cstring>

#include "arch/kernel_interface.h"
#include "arch/syscall_name.h"

namespace hotstack {

CoreThread core_thread_of(const elf_prstatus& status) {
  user_regs_struct r{};
  static_assert(sizeof r == sizeof status.pr_reg);
  std::memcpy(&r, &status.pr_reg, sizeof r);
  CoreThread thread{
      .tid = status.pr_pid, .registers = registers_of(r), .call = {syscall_name(syscall_of(r))}};
  // The dump woke the sleepers.
  if (was_woken_in_call(r)) {
    thread.state = ThreadState::sleeping;
    thread.call.arguments = arguments_of(thread.registers);
  }
  return thread;
}

}  // namespace hotstack
