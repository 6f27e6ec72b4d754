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
#include "profile/thread.h"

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
// That call's name and arguments, and what it returns.
KernelCall call_of(const user_regs_struct& stopped);
int64_t result_of(const user_regs_struct& stopped);
// The arguments of the call that a thread is inside of.
std::array<uint64_t, 6> arguments_of(const Registers& registers);

user_regs_struct with_result(user_regs_struct stopped, int64_t result);
// Registers with which the kernel makes that call again, unless a signal's handler runs first.
user_regs_struct restarting(const user_regs_struct& stopped);
// Registers with which the thread makes another call from the same place.
user_regs_struct calling(user_regs_struct stopped, int number,
                         const std::array<uint64_t, 6>& arguments);

// How user code enters the kernel, by the outermost functions of a kernel stack.
enum class KernelEntry : uint8_t { none, system_call, interrupt, fault };
KernelEntry kernel_entry_at(std::string_view function);
// The system call that enters the kernel at `function`, or "".
std::string_view syscall_entered_at(std::string_view function);
// The same for the outermost of a kernel stack's functions that tells.
std::string_view syscall_among(std::span<const std::string> innermost_first);

}  // namespace hotstack
