// Sequences of instructions that tell unwinding something.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "arch/address.h"
#include "arch/registers.h"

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
// The number of the system call that a thread is in, or -1. `stack` begins at its stack pointer,
// and `passed` has the arguments that the innermost function's caller was given on the stack.
int syscall_number_in(const Registers& registers, std::string_view stack, std::string_view passed,
                      CodeBytes& code);
// Whether `code`, which begins at `start`, may have an instruction that uses the variable at
// `target`.
bool refers_to(std::string_view code, Address start, Address target);
// The addresses of the variables that such code may load a word from, or point to.
std::vector<Address> variables_in(std::string_view code, Address start);
// The same, without the addresses from which code for this machine only counts on to others.
std::vector<Address> word_variables_in(std::string_view code, Address start);
// Whether `address` follows the call with which musl's clone begins a thread.
bool follows_thread_start(Address address, CodeBytes& code);
bool calls_sigreturn(std::string_view bytes);
// Whether `address` is further on in such code, up to its end. The stack is still as at its start.
bool is_inside_sigreturn(Address address, CodeBytes& code);
// A word without the signature that a return address may have.
uint64_t without_signature(uint64_t word);

// Where `function`, whose bytes begin at `start`, may jump to.
struct Jumps {
  std::vector<Address> targets;
  bool indirect = false;
};
Jumps jumps_in(std::string_view function, Address start);
// If `code`, which begins at `start`, is a stub that jumps through a table, as in the PLT: its
// slot.
std::optional<Address> slot_of_stub(std::string_view code, Address start);

}  // namespace hotstack
