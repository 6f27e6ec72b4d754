// What differs between the lines of Julia that can be read. Offsets are those of x86-64.
#pragma once

#include <cstdint>
#include <string_view>

namespace hotstack::julia {

struct Layout {
  std::string_view line;  // the major and minor version
  // The JIT's registry holds a LazyObjectInfo for each object, and not an llvm::ObjectFile.
  bool packed_objects;
  // A CodeInfo has a DebugInfo, and not arrays of locations and of LineInfoNodes.
  bool packed_lines;
  // Of interpreter_state.
  uint64_t state_size;
  uint64_t state_locals;
  uint64_t state_statement;
};

inline constexpr Layout kLayouts[] = {
    {"1.10", false, false, 56, 24, 40},
    {"1.12", true, true, 64, 32, 48},
};

}  // namespace hotstack::julia
