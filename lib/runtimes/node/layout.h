// Where V8 keeps things. node exports most of that as constants named v8dbg_*, for debuggers.
#pragma once

#include <cstdint>
#include <string>
#include <variant>

#include "runtimes/runtime.h"

namespace hotstack::nodejs {

using InstanceType = uint16_t;
inline constexpr InstanceType kNoType = UINT16_MAX;

struct Layout {
  int version = 0;  // of V8: 1204 for 12.4

  struct {
    InstanceType function, shared, scope_info, script, debug_info, interpreter_data, bytecode, code,
        instructions, bytes, trusted_bytes, regexp, regexp_data;
  } type{};
  struct {
    uint64_t shared, context;
  } function{};
  struct {
    uint64_t scope, script, literal_id;
  } shared{};
  struct {
    uint64_t locals;  // the index of the first
    bool position_first;
  } scope{};
  struct {
    uint64_t positions, data;
  } bytecode{};
  // In node 18 a Code object holds its instructions; later an InstructionStream does.
  struct {
    uint64_t header;  // the size of that of the object with the instructions
    uint64_t deoptimization, positions, flags, size;
    uint64_t relocations;  // in the InstructionStream from node 22 on
    uint32_t regexp, baseline;
  } code{};
  struct {
    uint64_t literals, shared, inlinings, first_exit;  // indexes
  } deoptimization{};
  struct {
    uint64_t regexp, wasm;
  } marker{};

  // For each scale of operands, the size of each bytecode. Empty if a stripped build hides it.
  std::string bytecode_sizes;
};

// Or why there is none, in words that follow "it".
std::variant<Layout, std::string> read_layout(const TargetMemory& memory, MappedModule& module);

}  // namespace hotstack::nodejs
