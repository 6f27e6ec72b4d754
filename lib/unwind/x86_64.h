// What unwinding knows of the instruction set and of the calling convention.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

#include "unwind/code_map.h"

namespace hotstack {

// rbx, rbp and r12 to r15, by DWARF number: a call leaves them as they were.
inline constexpr uint32_t kCalleeSaved = 1U << 3 | 1U << 6 | 0xfU << 12;
// A frame pointer points at its caller's, which lies under the return address, on this boundary.
inline constexpr uint64_t kStackAlignment = 16;

// Where the kernel saves registers for a signal handler, from the stack pointer after the handler
// has returned, and their DWARF numbers in that order.
inline constexpr uint64_t kSignalRegistersOffset = 40;
inline constexpr auto kSignalRegisters =
    std::to_array<unsigned>({8, 9, 10, 11, 12, 13, 14, 15, 5, 4, 6, 3, 1, 0, 2, 7, 16});

// The DWARF number of each register, by its number in instructions.
inline constexpr auto kDwarfNumbers =
    std::to_array<unsigned>({0, 2, 1, 3, 7, 6, 4, 5, 8, 9, 10, 11, 12, 13, 14, 15});

struct Call {
  std::optional<Address> target;  // none for a call through a register or memory
};
// The call that would return to `address`, if the bytes before it are one.
std::optional<Call> call_before(Address address, CodeMap& code);
bool follows_syscall(Address address, CodeMap& code);
// Whether `address` follows the call with which musl's clone begins a thread.
bool follows_thread_start(Address address, CodeMap& code);
bool calls_sigreturn(std::string_view bytes);
// Whether `address` is further on in such code, up to its end. The stack is still as at its start.
bool is_inside_sigreturn(Address address, CodeMap& code);
// The offset of the last bytes that read as a lowering of the stack pointer, or npos.
size_t last_stack_allocation(std::string_view bytes);

// Whether `bytes`, from a program's entry point on, can be one run of code: none of it returns.
bool entry_code_reaches(std::string_view bytes);

// How far a function that sets up a frame pointer then lowers the stack pointer for its locals.
uint64_t size_of_locals(std::string_view function);
// Whether that can be short of the truth: the function aligns its stack or calls alloca, or this is
// only a part of it.
bool has_variable_frame(std::string_view function);
// Whether the code after a call takes arguments off the stack.
bool pops_arguments(std::string_view after_call);

// Where `function`, whose bytes begin at `start`, may jump to.
struct Jumps {
  std::vector<Address> targets;
  bool indirect = false;
};
Jumps jumps_in(std::string_view function, Address start);
// Whether the code is a stub that jumps through a table, as in the PLT.
bool is_jump_stub(std::string_view bytes);

}  // namespace hotstack
