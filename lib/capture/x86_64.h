// What capture knows of the processor and of its kernel interface.
#pragma once

#include <sys/user.h>

#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string>

#include "os/address.h"
#include "os/proc_text.h"

namespace hotstack {

class Registers;

// DWARF's numbers.
inline constexpr unsigned kResultRegister = 0;
inline constexpr unsigned kFramePointer = 6;
inline constexpr unsigned kStackPointer = 7;
inline constexpr unsigned kProgramCounter = 16;
inline constexpr unsigned kRegisterCount = 17;

// Leaf functions and epilogues use this much below the stack pointer.
inline constexpr uint64_t kRedZone = 128;

Registers registers_of(const user_regs_struct& stopped);
// The stack pointer, the program counter and the system call's arguments: all that /proc tells.
Registers registers_of(const ProcSyscall& asleep);

// The registers to ask perf events for, and the values that they then give, in their order.
inline constexpr uint64_t kPerfRegisterMask = 0xff01ff;
inline constexpr size_t kPerfRegisterCount = 17;
Registers registers_of(std::span<const uint64_t, kPerfRegisterCount> sampled);

// The registers at the call that led to these, given that nothing has run since and that the word
// at the stack pointer is `return_address`.
Registers before_call(Registers registers, Address return_address);

// The system call that a stopped thread is leaving, or -1.
int syscall_of(const user_regs_struct& stopped);
// Whether it had been waiting in that call until the stop.
bool was_woken_in_call(const user_regs_struct& stopped);
// The arguments of that call.
std::array<uint64_t, 6> arguments_of(const user_regs_struct& stopped);
// The system call that enters the kernel at `function`, or "".
std::string_view syscall_entered_at(std::string_view function);

// Some calls fail with EINTR when their thread stops, though no handler runs. For those that had
// done nothing yet, this is the word to write in `struct user` so that the kernel calls again.
struct RegisterPatch {
  size_t offset;
  uint64_t value;
};
std::optional<RegisterPatch> undo_interruption(const user_regs_struct& stopped);

}  // namespace hotstack
