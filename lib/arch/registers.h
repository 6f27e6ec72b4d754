#pragma once

#include <array>
#include <cstdint>
#include <functional>
#include <optional>

#include "arch/address.h"

namespace hotstack {

// A thread's general registers by DWARF number, and which of them are known.
class Registers {
 public:
  std::optional<uint64_t> get(unsigned number) const {
    if (number >= kRegisterSlots || (known_ >> number & 1) == 0) return std::nullopt;
    return values_[number];
  }
  void set(unsigned number, std::optional<uint64_t> value) {
    if (number >= kRegisterSlots) return;
    values_[number] = value.value_or(0);
    known_ = value ? known_ | uint64_t{1} << number : known_ & ~(uint64_t{1} << number);
  }
  // Forgets all but the registers whose bits are in `mask`.
  void keep(uint64_t mask) { known_ &= mask; }

  Address sp() const { return {get(kStackPointer).value_or(0)}; }
  Address pc() const { return {get(kProgramCounter).value_or(0)}; }

 private:
  std::array<uint64_t, kRegisterSlots> values_{};
  uint64_t known_ = 0;
};

// Gives a word of a thread's memory.
using WordReader = std::function<std::optional<uint64_t>(Address)>;

// Where a function that has yet to run an instruction returns to. `top` is the word at the stack
// pointer.
inline Address return_address_on_entry(const Registers& registers, std::optional<uint64_t> top) {
  return {(kHasLinkRegister ? registers.get(kLinkRegister) : top).value_or(0)};
}

// The registers at the call that led to such a function.
inline Registers before_call(Registers registers, Address return_address) {
  registers.set(kProgramCounter, return_address.value - kInstructionAlignment);
  registers.set(kStackPointer, registers.sp().value + (kHasLinkRegister ? 0 : kSlotSize));
  registers.set(kLinkRegister, std::nullopt);
  return registers;
}

}  // namespace hotstack
