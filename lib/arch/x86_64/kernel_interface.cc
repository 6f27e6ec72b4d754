#include "arch/kernel_interface.h"

#include <sys/ucontext.h>

#include <csignal>

#include "arch/byte_reader.h"

#include <algorithm>
#include <array>
#include <tuple>

namespace hotstack {
namespace {

constexpr uint64_t kUserCodeSegment = 0x33;  // 64-bit code; 32-bit calls have other numbers

constexpr std::array<unsigned, 6> kArguments = {5, 4, 1, 10, 8, 9};  // rdi rsi rdx r10 r8 r9

}  // namespace

StoppedThread stopped_with(const user_regs_struct& user, const WordReader& /*read*/) {
  const user_regs_struct& r = user;
  StoppedThread stopped{.user = user, .result = static_cast<int64_t>(r.rax)};
  unsigned number = 0;
  for (const uint64_t value : {r.rax, r.rdx, r.rcx, r.rbx, r.rsi, r.rdi, r.rbp, r.rsp, r.r8, r.r9,
                               r.r10, r.r11, r.r12, r.r13, r.r14, r.r15, r.rip}) {
    stopped.registers.set(number++, value);
  }
  const auto call = static_cast<int64_t>(r.orig_rax);
  if (r.cs == kUserCodeSegment && call >= 0) stopped.syscall = static_cast<int>(call);
  return stopped;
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

Registers inside_call(Registers sampled) { return sampled; }

Registers at_end_of_call(Registers sampled) { return sampled; }

std::array<uint64_t, 6> arguments_of(const Registers& registers) {
  std::array<uint64_t, 6> arguments{};
  std::ranges::transform(kArguments, arguments.begin(),
                         [&](unsigned number) { return registers.get(number).value_or(0); });
  return arguments;
}

user_regs_struct with_result(user_regs_struct user, int64_t result) {
  user.rax = result;
  return user;
}

user_regs_struct calling(user_regs_struct user, int number,
                         const std::array<uint64_t, 6>& arguments) {
  constexpr uint64_t kSyscallInstructionSize = 2;
  std::tie(user.rdi, user.rsi, user.rdx, user.r10, user.r8, user.r9) = std::tuple_cat(arguments);
  user.rip -= kSyscallInstructionSize;
  return with_result(user, number);
}

std::optional<MachineFault> fault_in(std::string_view frame, CodeBytes& /*code*/) {
  const std::string_view saved = slice(frame, kSignalRegistersOffset);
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

}  // namespace hotstack
