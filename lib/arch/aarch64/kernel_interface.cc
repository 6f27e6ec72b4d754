#include "arch/kernel_interface.h"

#include <algorithm>
#include <csignal>

#include "arch/aarch64/encoding.h"

namespace hotstack {
namespace {

constexpr unsigned kCallNumberRegister = 8;

}  // namespace

// Before a stop, the kernel forgets that the thread is in a call, and moves one that is to be made
// again back to its `svc`. Only the code tells of either.
StoppedThread stopped_with(const user_regs_struct& user, const WordReader& read) {
  constexpr uint64_t kMostCalls = 1024;
  constexpr uint64_t kIn32BitMode = 0x10;
  constexpr int64_t kRestart = -512;
  StoppedThread stopped{.user = user, .result = static_cast<int64_t>(user.regs[0])};
  Registers& registers = stopped.registers;
  for (unsigned number = 0; number < kStackPointer; ++number) {
    registers.set(number, user.regs[number]);
  }
  registers.set(kStackPointer, user.sp);
  registers.set(kProgramCounter, user.pc);
  const uint64_t number = user.regs[kCallNumberRegister];
  if (number >= kMostCalls || (user.pstate & kIn32BitMode) != 0) return stopped;

  const auto is_call = [&](uint64_t at) {
    const auto word = read({at & ~uint64_t{7}});
    return word && static_cast<uint32_t>(*word >> (at & 4) * 8) == a64::kSupervisorCall;
  };
  if (is_call(user.pc)) {
    stopped.result = kRestart;
    registers.set(kProgramCounter, user.pc + a64::kSize);
    registers.set(kFirstCallArgument, user.regs[0]);
  } else if (!is_call(user.pc - a64::kSize)) {
    return stopped;
  }
  registers.set(kCallResult, stopped.result);
  stopped.syscall = static_cast<int>(number);
  return stopped;
}

Registers registers_of(Address sp, Address pc, std::span<const uint64_t> arguments) {
  Registers registers;
  registers.set(kStackPointer, sp.value);
  registers.set(kProgramCounter, pc.value);
  for (unsigned i = 0; i < arguments.size(); ++i) registers.set(i, arguments[i]);
  return inside_call(registers);
}

Registers registers_of(std::span<const uint64_t, kPerfRegisterCount> sampled) {
  Registers registers;
  for (unsigned i = 0; i < sampled.size(); ++i) registers.set(i, sampled[i]);
  return registers;
}

Registers inside_call(Registers sampled) {
  sampled.set(kFirstCallArgument, sampled.get(0));
  return sampled;
}

Registers at_end_of_call(Registers sampled) {
  sampled.set(kCallResult, sampled.get(0));
  return sampled;
}

std::array<uint64_t, 6> arguments_of(const Registers& registers) {
  std::array<uint64_t, 6> arguments{registers.get(kFirstCallArgument).value_or(UINT64_MAX)};
  for (unsigned i = 1; i < arguments.size(); ++i) arguments[i] = registers.get(i).value_or(0);
  return arguments;
}

user_regs_struct with_result(user_regs_struct user, int64_t result) {
  user.regs[0] = result;
  return user;
}

user_regs_struct calling(user_regs_struct user, int number,
                         const std::array<uint64_t, 6>& arguments) {
  std::ranges::copy(arguments, user.regs);
  user.regs[kCallNumberRegister] = number;
  user.pc -= a64::kSize;
  return user;
}

// The frame tells of the thread's latest fault, whatever signal it is for. So the instruction must
// be one that can have caused that fault.
std::optional<MachineFault> fault_in(std::string_view frame, CodeBytes& code) {
  constexpr size_t kSyndromeRecord = 1120;  // after the floating-point registers
  constexpr uint32_t kSyndromeMagic = 0x45535201;
  constexpr uint64_t kDataAbort = 0x24;
  constexpr uint64_t kLargestOffset = 64 << 10;
  const auto saved = [&](unsigned number) {
    return ByteReader(frame, kSignalRegistersOffset + number * kSlotSize).u64();
  };
  const Address pc{saved(kProgramCounter)};
  const std::string bytes = code.bytes_at(pc, a64::kSize);
  const a64::Word word = a64::word_in(bytes, 0);
  if (!bytes.empty() && word.is(0xffff0000, 0)) return MachineFault{SIGILL, pc};

  ByteReader record(frame, kSyndromeRecord);
  const bool faulted =
      static_cast<uint32_t>(record.u64()) == kSyndromeMagic && record.u64() >> 26 == kDataAbort;
  const Address address{ByteReader(frame, kSignalRegistersOffset - kSlotSize).u64()};
  const bool indexed = word.is(0x3b200c00, 0x38200800);
  const bool near = address.value - saved(word.base()) + kLargestOffset <= 2 * kLargestOffset;
  if (!faulted || !word.accesses_memory() || !(indexed || near)) return std::nullopt;
  return MachineFault{SIGSEGV, address};
}

}  // namespace hotstack
