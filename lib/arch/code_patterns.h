// Sequences of instructions that tell unwinding something.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "arch/address.h"

namespace hotstack {

class CodeBytes {
 public:
  virtual bool is_code(Address address) = 0;
  // `size` bytes of code, or fewer at the end of what is known.
  virtual std::string bytes_at(Address address, size_t size) = 0;

 protected:
  ~CodeBytes() = default;
};

struct Call {
  std::optional<Address> target;  // none for a call through a register or memory
};
// The call that would return to `address`, if the bytes before it are one.
std::optional<Call> call_before(Address address, CodeBytes& code);
bool follows_syscall(Address address, CodeBytes& code);
// The number of the system call before `address`, if the instruction before that sets it; else -1.
int syscall_number_before(Address address, CodeBytes& code);
// Whether `code`, which begins at `start`, may have an instruction that uses the variable at
// `target`.
bool refers_to(std::string_view code, Address start, Address target);
// The addresses of the variables that such code may load a word from, or point to.
std::vector<Address> variables_in(std::string_view code, Address start);
// Whether `address` follows the call with which musl's clone begins a thread.
bool follows_thread_start(Address address, CodeBytes& code);
bool calls_sigreturn(std::string_view bytes);
// Whether `address` is further on in such code, up to its end. The stack is still as at its start.
bool is_inside_sigreturn(Address address, CodeBytes& code);
// The offset of the last bytes that read as a lowering of the stack pointer, or npos.
size_t last_stack_allocation(std::string_view bytes);

// How far a function that sets up a frame pointer then lowers the stack pointer for its locals.
uint64_t size_of_locals(std::string_view function);
// Whether that can be short of the truth: the function aligns its stack or calls alloca, or this is
// only a part of it.
bool has_variable_frame(std::string_view function);
// Whether that is for alignment or alloca, and not just for the arguments of some calls.
bool sizes_frame_as_it_runs(std::string_view function);
// The most bytes that the function takes by aligning its stack.
uint64_t size_of_alignment(std::string_view function);
// Whether the code after a call takes arguments off the stack.
bool pops_arguments(std::string_view after_call);

// Where `function`, whose bytes begin at `start`, may jump to.
struct Jumps {
  std::vector<Address> targets;
  bool indirect = false;
};
Jumps jumps_in(std::string_view function, Address start);
// If `code` is a stub that jumps through a table, as in the PLT: how far its slot lies from it.
std::optional<int64_t> stub_slot_distance(std::string_view code);

}  // namespace hotstack
