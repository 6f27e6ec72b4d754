#pragma once

#include <elf.h>

#include <array>
#include <cstddef>
#include <cstdint>
#include <string_view>

namespace hotstack {

inline constexpr std::string_view kMachineName = "aarch64";
inline constexpr uint16_t kElfMachine = EM_AARCH64;
inline constexpr uint64_t kInstructionAlignment = 4;

// Relocations that give an address in the same file: as it is, and by calling what is there.
inline constexpr uint32_t kRelativeRelocation = R_AARCH64_RELATIVE;
inline constexpr uint32_t kResolverRelocation = R_AARCH64_IRELATIVE;
// Those that give a distance, in 4 and in 8 bytes.
inline constexpr uint32_t kShortDistanceRelocation = R_AARCH64_PREL32;
inline constexpr uint32_t kLongDistanceRelocation = R_AARCH64_PREL64;

// Registers, by DWARF number: x0 to x30 come first.
inline constexpr unsigned kFramePointer = 29;
inline constexpr unsigned kStackPointer = 31;
inline constexpr unsigned kProgramCounter = 32;
inline constexpr unsigned kRegisterCount = 33;
// x0 holds a system call's first argument and then its result, so the two have slots of their own.
inline constexpr bool kResultReplacesArgument = true;
inline constexpr unsigned kFirstCallArgument = 33;
inline constexpr unsigned kCallResult = 34;
inline constexpr unsigned kRegisterSlots = 35;
// x19 to x29: a call leaves them as they were.
inline constexpr uint64_t kCalleeSaved = 0x7ffU << 19;

// Whether a watchpoint shows the thread after the instruction that wrote, and not before it.
inline constexpr bool kWriteIsReportedAfter = false;

// The registers to ask perf events for.
inline constexpr uint64_t kPerfRegisterMask = 0x1ffffffff;
inline constexpr size_t kPerfRegisterCount = 33;

// A call leaves its return address in x30. A function that calls saves that somewhere in its frame,
// as a rule just above its caller's frame pointer, and points its own frame pointer at that pair.
inline constexpr bool kHasLinkRegister = true;
inline constexpr unsigned kLinkRegister = 30;
// No code may use what is below the stack pointer. Go keeps its frame pointer there, and the
// remains of earlier calls tell whom a sleeper returns to.
inline constexpr uint64_t kRedZone = 512;

// Where the kernel saves registers for a signal handler, from the stack pointer after the handler
// has returned, and their DWARF numbers in that order.
inline constexpr uint64_t kSignalRegistersOffset = 312;
inline constexpr auto kSignalRegisters = [] {
  std::array<unsigned, kRegisterCount> numbers{};
  for (unsigned number = 0; number < kRegisterCount; ++number) numbers[number] = number;
  return numbers;
}();
inline constexpr size_t kSignalFrameSize = 1136;  // as far as it is read

// Of the thread's id, in glibc's `struct pthread`.
inline constexpr uint64_t kGlibcThreadIdOffset = 0xd0;

}  // namespace hotstack
