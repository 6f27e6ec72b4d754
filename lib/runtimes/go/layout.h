#pragma once

#include <optional>

#include "runtimes/runtime.h"

namespace hotstack::go {

// Offsets in the runtime's `g`, which begins with the bounds of its stack.
struct Layout {
  Address all;  // the slice `allgs`
  uint64_t size = 0;
  uint64_t sp = 0;
  uint64_t pc = 0;
  uint64_t syscall_sp = 0;
  uint64_t syscall_pc = 0;
  uint64_t status = 0;
  uint64_t id = 0;
  uint64_t turn = 0;
  uint64_t creator = 0;
  uint64_t entry = 0;
  uint64_t thread = 0;
  uint64_t current = 0;  // in that `m`
};

// From the descriptors of types that every Go program has for its collector, and from the code that
// uses the variables. Nothing if they are not as expected, or the program has not begun.
std::optional<Layout> find_layout(MappedModule& program, const TargetMemory& memory);

}  // namespace hotstack::go
