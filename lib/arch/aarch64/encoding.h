// The fields of A64 instructions, which are 32 bits each.
#pragma once

#include <cstdint>
#include <optional>

#include "arch/byte_reader.h"
#include "arch/code_patterns.h"

namespace hotstack::a64 {

inline constexpr uint64_t kSize = 4;
inline constexpr uint32_t kSupervisorCall = 0xd4000001;

struct Word {
  uint32_t bits = 0;

  bool is(uint32_t mask, uint32_t value) const { return (bits & mask) == value; }
  uint32_t field(unsigned lowest, unsigned width) const {
    return bits >> lowest & ((1U << width) - 1);
  }
  int64_t signed_field(unsigned lowest, unsigned width) const {
    return int64_t{field(lowest, width)} - (int64_t{field(lowest + width - 1, 1)} << width);
  }
  // Registers, which are numbered as in DWARF.
  unsigned target() const { return field(0, 5); }
  unsigned base() const { return field(5, 5); }
  unsigned second_target() const { return field(10, 5); }

  bool accesses_memory() const { return is(0x0a000000, 0x08000000); }
  // What a 64-bit `add` or `sub` of a constant adds.
  std::optional<int64_t> addend() const {
    if (!is(0xbf800000, 0x91000000)) return std::nullopt;
    const int64_t amount = int64_t{field(10, 12)} << (12 * field(22, 1));
    return field(30, 1) != 0 ? -amount : amount;
  }
};

inline Word word_in(std::string_view code, size_t offset) {
  return {ByteReader(code, offset).u32()};
}
inline Word word_at(Address address, CodeBytes& code) {
  return word_in(code.bytes_at(address, kSize), 0);
}

}  // namespace hotstack::a64
