// Works out DWARF's expressions: where a variable is in one frame.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "arch/registers.h"
#include "elf/dwarf/values/declarations.h"

namespace hotstack::values {

class Memory {
 public:
  // `size` bytes, or those before the first that cannot be had.
  virtual std::string read(Address address, size_t size) = 0;

 protected:
  ~Memory() = default;
};

// What registers held when a function was entered, by DWARF number. Nothing for one whose value its
// caller has kept, in a place that could not be read.
using EntryValues = std::map<unsigned, std::optional<uint64_t>>;

struct FrameState {
  Registers registers;
  std::optional<Address> cfa;  // the caller's stack pointer
  uint64_t bias = 0;           // from the file's addresses to the process's
  // Bits for the registers that are not where the body of the function has them, as in an epilogue.
  uint64_t unsettled = 0;
  EntryValues entry_values;
};

struct Piece {
  enum class Kind : uint8_t { memory, bytes, optimized_out, unavailable };

  Kind kind = Kind::optimized_out;
  Address address;
  std::string bytes;
  uint64_t size = UINT64_MAX;
};

// A value is these, one after the other. What lies beyond them is optimized out.
struct Location {
  std::vector<Piece> pieces;
  bool in_frame = false;  // and so no static variable or constant
  bool reads_memory = false;  // for a piece, or to find one

  static Location at(Address address) { return {{{Piece::Kind::memory, address}}}; }
  static Location of(std::string bytes) { return {{{Piece::Kind::bytes, {}, std::move(bytes)}}}; }
  static Location of(uint64_t number);
};

Location locate(std::string_view expression, const Declarations& code, const FrameState& frame,
                Memory& memory);
// For an expression that gives a number, and no place.
std::optional<uint64_t> compute(std::string_view expression, const Declarations& code,
                                const FrameState& frame, Memory& memory);

}  // namespace hotstack::values
