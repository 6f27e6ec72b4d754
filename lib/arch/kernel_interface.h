// How the kernel presents a thread's registers and system calls.
#pragma once

#include <sys/user.h>

#include <array>
#include <cstddef>
#include <cstdint>
#include <span>
#include <string>

#include "arch/registers.h"

namespace hotstack {

Registers registers_of(const user_regs_struct& stopped);
// All that /proc tells of a sleeper. It has `arguments` only inside a system call.
Registers registers_of(Address sp, Address pc, std::span<const uint64_t> arguments);

// The values that perf events give for kPerfRegisterMask.
Registers registers_of(std::span<const uint64_t, kPerfRegisterCount> sampled);

// The registers at the call that led to these, given that nothing has run since and that the word
// at the stack pointer is `return_address`.
Registers before_call(Registers registers, Address return_address);

// The system call that a stopped thread is leaving, or -1.
int syscall_of(const user_regs_struct& stopped);
// Whether it had been waiting in that call until the stop.
bool was_woken_in_call(const user_regs_struct& stopped);
// What that call returns.
int64_t result_of(const user_regs_struct& stopped);
// The arguments of the call that a thread is inside of.
std::array<uint64_t, 6> arguments_of(const Registers& registers);

user_regs_struct with_result(user_regs_struct stopped, int64_t result);
// Registers with which the kernel makes that call again, unless a signal's handler runs first.
user_regs_struct restarting(const user_regs_struct& stopped);
// Registers with which the thread makes another call from the same place.
user_regs_struct calling(user_regs_struct stopped, int number,
                         const std::array<uint64_t, 6>& arguments);

// What the call at whose end `registers` were taken has returned; nothing if it is still under way.
std::optional<int64_t> result_in(const Registers& registers);

// An instruction that could not be carried out.
struct MachineFault {
  int signal = 0;
  Address address;
};
// That for which a signal handler was entered, if it was for one. `saved` are the bytes from
// kSignalRegistersOffset on.
inline constexpr size_t kSignalContextSize = 256;
std::optional<MachineFault> fault_in(std::string_view saved);

// How user code enters the kernel, by the outermost functions of a kernel stack.
enum class KernelEntry : uint8_t { none, system_call, interrupt, fault };
KernelEntry kernel_entry_at(std::string_view function);
// The system call that enters the kernel at `function`, or "".
std::string_view syscall_entered_at(std::string_view function);
// The same for the outermost of a kernel stack's functions that tells.
std::string_view syscall_among(std::span<const std::string> innermost_first);

}  // namespace hotstack
