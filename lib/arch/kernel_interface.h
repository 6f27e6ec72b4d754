// How the kernel presents a thread's registers and system calls.
#pragma once

#include <sys/user.h>

#include <array>
#include <cstddef>
#include <cstdint>
#include <span>
#include <string>

#include "arch/code_patterns.h"
#include "arch/registers.h"

namespace hotstack {

// A thread as ptrace or a core gives it.
struct StoppedThread {
  user_regs_struct user{};
  Registers registers;
  int syscall = -1;  // that it is leaving
  // What that call returns. The kernel's own codes from -512 down mean that it is to be made again.
  int64_t result = 0;

  // Whether it had been waiting in the call until the stop.
  bool was_woken_in_call() const;
};
StoppedThread stopped_with(const user_regs_struct& user, const WordReader& read);

// All that /proc tells of a sleeper. It has `arguments` only inside a system call.
Registers registers_of(Address sp, Address pc, std::span<const uint64_t> arguments);

// The values that perf events give for kPerfRegisterMask.
Registers registers_of(std::span<const uint64_t, kPerfRegisterCount> sampled);
// The same, once it is known that they were taken inside a system call, or at its end.
Registers inside_call(Registers sampled);
Registers at_end_of_call(Registers sampled);

// The arguments of the system call that a thread is inside of or leaving. One that is lost is -1.
std::array<uint64_t, 6> arguments_of(const Registers& registers);
// What the call at whose end `registers` were taken has returned; nothing if it is still under way.
std::optional<int64_t> result_in(const Registers& registers);

user_regs_struct with_result(user_regs_struct user, int64_t result);
// Registers with which a stopped thread makes another call from the same place.
user_regs_struct calling(user_regs_struct user, int number,
                         const std::array<uint64_t, 6>& arguments);

// An instruction that could not be carried out.
struct MachineFault {
  int signal = 0;
  Address address;
};
// That for which a signal handler was entered, if it was for one. `frame` is what the kernel saved.
std::optional<MachineFault> fault_in(std::string_view frame, CodeBytes& code);

// How user code enters the kernel, by the outermost functions of a kernel stack.
enum class KernelEntry : uint8_t { none, any, system_call, interrupt, fault };
KernelEntry kernel_entry_at(std::string_view function);
// The system call that enters the kernel at `function`, or "".
std::string_view syscall_entered_at(std::string_view function);
// The same for the outermost of a kernel stack's functions that tells.
std::string_view syscall_among(std::span<const std::string> innermost_first);

}  // namespace hotstack
