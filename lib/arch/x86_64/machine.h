#pragma once

#include <elf.h>

#include <array>
#include <cstddef>
#include <cstdint>
#include <string_view>

namespace hotstack {

inline constexpr std::string_view kMachineName = "x86-64";
inline constexpr uint16_t kElfMachine = EM_X86_64;
inline constexpr uint64_t kInstructionAlignment = 1;

// Relocations that give an address in the same file: as it is, and by calling what is there.
inline constexpr uint32_t kRelativeRelocation = R_X86_64_RELATIVE;
inline constexpr uint32_t kResolverRelocation = R_X86_64_IRELATIVE;
// Those that give a distance, in 4 and in 8 bytes.
inline constexpr uint32_t kShortDistanceRelocation = R_X86_64_PC32;
inline constexpr uint32_t kLongDistanceRelocation = R_X86_64_PC64;

// Registers, by DWARF number. The program counter's is also the column of the return address.
inline constexpr unsigned kFramePointer = 6;
inline constexpr unsigned kStackPointer = 7;
inline constexpr unsigned kProgramCounter = 16;
inline constexpr unsigned kRegisterCount = 17;
inline constexpr bool kResultReplacesArgument = false;  // of a system call
inline constexpr unsigned kFirstCallArgument = 5;
inline constexpr unsigned kCallResult = 0;
inline constexpr unsigned kRegisterSlots = kRegisterCount;
// rbx, rbp and r12 to r15: a call leaves them as they were.
inline constexpr uint64_t kCalleeSaved = 1U << 3 | 1U << 6 | 0xfU << 12;
// The DWARF number of each register, by its number in instructions.
inline constexpr auto kDwarfNumbers =
    std::to_array<unsigned>({0, 2, 1, 3, 7, 6, 4, 5, 8, 9, 10, 11, 12, 13, 14, 15});

// Whether a watchpoint shows the thread after the instruction that wrote, and not before it.
inline constexpr bool kWriteIsReportedAfter = true;

// The registers to ask perf events for.
inline constexpr uint64_t kPerfRegisterMask = 0xff01ff;
inline constexpr size_t kPerfRegisterCount = 17;

// A call pushes its return address, so that stands in the slot below the caller's stack pointer. A
// frame pointer points at the slot below that, which holds the caller's frame pointer.
inline constexpr bool kHasLinkRegister = false;
inline constexpr unsigned kLinkRegister = kRegisterSlots;  // never known
// Leaf functions and epilogues use this much below the stack pointer.
inline constexpr uint64_t kRedZone = 128;

// Where the kernel saves registers for a signal handler, from the stack pointer after the handler
// has returned, and their DWARF numbers in that order.
inline constexpr uint64_t kSignalRegistersOffset = 40;
inline constexpr auto kSignalRegisters =
    std::to_array<unsigned>({8, 9, 10, 11, 12, 13, 14, 15, 5, 4, 6, 3, 1, 0, 2, 7, 16});

inline constexpr size_t kSignalFrameSize = 296;  // as far as it is read

// Of the thread's id, in glibc's `struct pthread`.
inline constexpr uint64_t kGlibcThreadIdOffset = 0x2d0;

}  // namespace hotstack
