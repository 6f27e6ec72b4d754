#pragma once

#include <array>
#include <cstdint>
#include <optional>

#include "arch/address.h"

namespace hotstack {

// A thread's general registers by DWARF number, and which of them are known.
class Registers {
 public:
  std::optional<uint64_t> get(unsigned number) const {
    if (number >= kRegisterCount || (known_ >> number & 1) == 0) return std::nullopt;
    return values_[number];
  }
  void set(unsigned number, std::optional<uint64_t> value) {
    if (number >= kRegisterCount) return;
    values_[number] = value.value_or(0);
    known_ = value ? known_ | 1U << number : known_ & ~(1U << number);
  }
  // Forgets all but the registers whose bits are in `mask`.
  void keep(uint32_t mask) { known_ &= mask; }

  Address sp() const { return {get(kStackPointer).value_or(0)}; }
  Address pc() const { return {get(kProgramCounter).value_or(0)}; }

 private:
  std::array<uint64_t, kRegisterCount> values_{};
  uint32_t known_ = 0;
};

}  // namespace hotstack
