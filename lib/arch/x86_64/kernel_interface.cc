#include "arch/kernel_interface.h"

#include <sys/ucontext.h>

#include <csignal>

#include "arch/byte_reader.h"

#include <algorithm>
#include <array>
#include <cerrno>
#include <tuple>

namespace hotstack {
namespace {

constexpr uint64_t kUserCodeSegment = 0x33;  // 64-bit code; 32-bit calls have other numbers
// The kernel's own code for "call again, unless a handler runs".
constexpr int64_t kRestartUnlessHandled = -514;

constexpr std::array<unsigned, 6> kArguments = {5, 4, 1, 10, 8, 9};  // rdi rsi rdx r10 r8 r9

}  // namespace

Registers registers_of(const user_regs_struct& stopped) {
  const user_regs_struct& r = stopped;
  Registers registers;
  unsigned number = 0;
  for (const uint64_t value : {r.rax, r.rdx, r.rcx, r.rbx, r.rsi, r.rdi, r.rbp, r.rsp, r.r8, r.r9,
                               r.r10, r.r11, r.r12, r.r13, r.r14, r.r15, r.rip}) {
    registers.set(number++, value);
  }
  return registers;
}

Registers registers_of(Address sp, Address pc, std::span<const uint64_t> arguments) {
  Registers registers;
  registers.set(kStackPointer, sp.value);
  registers.set(kProgramCounter, pc.value);
  for (size_t i = 0; i < arguments.size(); ++i) registers.set(kArguments.at(i), arguments[i]);
  return registers;
}

Registers registers_of(std::span<const uint64_t, kPerfRegisterCount> sampled) {
  // rax rbx rcx rdx rsi rdi rbp rsp rip r8 ... r15
  constexpr std::array<unsigned, kPerfRegisterCount> kNumbers = {0, 3, 2,  1,  4,  5,  6,  7, 16,
                                                                 8, 9, 10, 11, 12, 13, 14, 15};
  Registers registers;
  for (size_t i = 0; i < kNumbers.size(); ++i) registers.set(kNumbers[i], sampled[i]);
  return registers;
}

Registers before_call(Registers registers, Address return_address) {
  registers.set(kProgramCounter, return_address.value - 1);
  registers.set(kStackPointer, registers.sp().value + sizeof(uint64_t));
  return registers;
}

int syscall_of(const user_regs_struct& stopped) {
  const auto number = static_cast<int64_t>(stopped.orig_rax);
  return stopped.cs == kUserCodeSegment && number >= 0 ? static_cast<int>(number) : -1;
}

bool was_woken_in_call(const user_regs_struct& stopped) {
  // The kernel's own codes for "call again".
  const int64_t result = result_of(stopped);
  return syscall_of(stopped) >= 0 && (result == -EINTR || (result <= -512 && result >= -516));
}

int64_t result_of(const user_regs_struct& stopped) { return static_cast<int64_t>(stopped.rax); }

std::array<uint64_t, 6> arguments_of(const Registers& registers) {
  std::array<uint64_t, 6> arguments{};
  std::ranges::transform(kArguments, arguments.begin(),
                         [&](unsigned number) { return registers.get(number).value_or(0); });
  return arguments;
}

user_regs_struct with_result(user_regs_struct stopped, int64_t result) {
  stopped.rax = result;
  return stopped;
}

user_regs_struct restarting(const user_regs_struct& stopped) {
  return with_result(stopped, kRestartUnlessHandled);
}

user_regs_struct calling(user_regs_struct stopped, int number,
                         const std::array<uint64_t, 6>& arguments) {
  constexpr uint64_t kSyscallInstructionSize = 2;
  user_regs_struct& r = stopped;
  std::tie(r.rdi, r.rsi, r.rdx, r.r10, r.r8, r.r9) = std::tuple_cat(arguments);
  r.rip -= kSyscallInstructionSize;
  return with_result(stopped, number);
}

std::optional<int64_t> result_in(const Registers& registers) {
  const std::optional<int64_t> result = registers.get(kResultRegister);
  return result == -ENOSYS ? std::nullopt : result;
}

std::optional<MachineFault> fault_in(std::string_view saved) {
  // The processor sets it in the flags that it saves for an instruction that is to run again.
  constexpr uint64_t kResumeFlag = 1 << 16;
  const auto slot = [&](int number) { return ByteReader(saved, number * kSlotSize).u64(); };
  if ((slot(REG_EFL) & kResumeFlag) == 0) return std::nullopt;
  switch (slot(REG_TRAPNO)) {
    case 6:  // invalid opcode
      return MachineFault{SIGILL, {slot(REG_RIP)}};
    case 13:  // general protection
      return MachineFault{SIGSEGV};
    case 14:  // page fault
      return MachineFault{SIGSEGV, {slot(REG_CR2)}};
    default:
      return std::nullopt;
  }
}

KernelEntry kernel_entry_at(std::string_view function) {
  if (function.starts_with("entry_SYSCALL_64") || function == "do_syscall_64") {
    return KernelEntry::system_call;
  }
  if (function.starts_with("asm_sysvec_") || function == "asm_common_interrupt") {
    return KernelEntry::interrupt;
  }
  return function.starts_with("asm_exc_") ? KernelEntry::fault : KernelEntry::none;
}

std::string_view syscall_entered_at(std::string_view function) {
  // Which of these wrappers is left depends on what the kernel's compiler inlined. For a call
  // without arguments they are all one function, which may bear the 32-bit name.
  for (const std::string_view entry :
       {"__x64_sys_", "__ia32_sys_", "__se_sys_", "__do_sys_", "__sys_", "ksys_"}) {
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

}  // namespace hotstack
