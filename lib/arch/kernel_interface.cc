#include "arch/kernel_interface.h"

#include <cerrno>

namespace hotstack {

bool StoppedThread::was_woken_in_call() const {
  return syscall >= 0 && (result == -EINTR || (result <= -512 && result >= -516));
}

std::optional<int64_t> result_in(const Registers& registers) {
  const std::optional<int64_t> result = registers.get(kCallResult);
  return result == -ENOSYS ? std::nullopt : result;
}

std::string_view syscall_entered_at(std::string_view function) {
  // Which of these wrappers is left depends on what the kernel's compiler inlined. For a call
  // without arguments they are all one function, which may bear the 32-bit name.
  for (const std::string_view entry :
       {"__x64_sys_", "__ia32_sys_", "__arm64_sys_", "__se_sys_", "__do_sys_", "__sys_", "ksys_"}) {
    if (function.starts_with(entry)) {
      return function.substr(entry.size(), function.find('.') - entry.size());
    }
  }
  return "";
}

std::string_view syscall_among(std::span<const std::string> innermost_first) {
  for (size_t i = innermost_first.size(); i-- > 0;) {
    if (const auto call = syscall_entered_at(innermost_first[i]); !call.empty()) return call;
  }
  return "";
}

// The names of the two machines do not clash.
KernelEntry kernel_entry_at(std::string_view function) {
  const auto begins = [&](auto... starts) { return (function.starts_with(starts) || ...); };
  if (begins("entry_SYSCALL_64", "do_syscall_64", "el0_svc", "do_el0_svc", "invoke_syscall")) {
    return KernelEntry::system_call;
  }
  // Linux 5.10 on aarch64 shows only `work_pending` at every return to user code.
  if (begins("asm_sysvec_", "asm_common_interrupt", "el0t_64_irq", "__el0_irq", "el0_interrupt",
             "work_pending")) {
    return KernelEntry::interrupt;
  }
  if (begins("asm_exc_", "el0_da", "el0_ia")) return KernelEntry::fault;
  return begins("el0t_64_sync", "el0_sync") ? KernelEntry::any : KernelEntry::none;
}

}  // namespace hotstack
