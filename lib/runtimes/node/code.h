// What is known of one piece of bytecode or machine code.
#pragma once

#include <map>
#include <optional>
#include <vector>

#include "runtimes/node/functions.h"
#include "runtimes/node/tables.h"

namespace hotstack::nodejs {

// V8 moves and frees code, and puts other code in its place.
struct Remembered {
  Evidence evidence;
  uint64_t checked = 0;  // the sample for which that last held
};

struct Bytecode : Remembered {
  Address shared;
  Function function;
  int32_t size = 0;
  Steps<Position> positions;
  std::map<int32_t, PlaceId> places;  // by character
};

// Nothing unless it belongs to the SharedFunctionInfo.
std::optional<Bytecode> read_bytecode(const Heap& heap, Functions& functions, Object bytecode,
                                      Object shared);

struct MachineCode : Remembered {
  enum class Kind : uint8_t { other, regexp, baseline, optimized };
  struct Inlining {
    Function function;
    Position call;
  };

  // Of optimized code.
  Position position_at(CodeAddress address) const;
  std::vector<Frame> frames_at(Position position) const;  // innermost first

  Kind kind = Kind::other;
  Address object;
  AddressRange instructions;

  // Of baseline code.
  Tagged bytecode = 0;
  Steps<int32_t> bytecode_offsets;

  // Of optimized code.
  Address shared;
  Function function;
  std::vector<Inlining> inlinings;
  Steps<Position> positions;
  std::optional<std::map<int64_t, Position>> calls;  // Maglev's, by their ends
  int64_t first_exit = 0;
  std::map<uint32_t, Position> exits;
  std::map<Position, PlaceId> places;
};

// That of V8's heap around `address`.
std::optional<MachineCode> read_machine_code(const Heap& heap, Functions& functions,
                                             Address address);

}  // namespace hotstack::nodejs
