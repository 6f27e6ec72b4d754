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
  uint64_t link = 0;
  uint64_t syscall_sp = 0;
  uint64_t syscall_pc = 0;
  uint64_t status = 0;
  uint64_t id = 0;
  uint64_t turn = 0;
  uint64_t creator = 0;
  uint64_t entry = 0;
  uint64_t thread = 0;
  uint64_t current = 0;  // in that `m`
  uint64_t waiting = 0;
  uint64_t channel = 0;  // in that `sudog`
  uint64_t element = 0;  // in that `hchan`, its type
  Address types;         // from which the names of types are counted
};

// From the descriptors of types that every Go program has for its collector, and from the code that
// uses the variables. Nothing if they are not as expected, or the program has not begun.
std::optional<Layout> find_layout(MappedModule& program, const TargetMemory& memory);

// `[]main.Job`. Empty if it cannot be read.
std::string type_name(Address type, const Layout& layout, const TargetMemory& memory);

}  // namespace hotstack::go
