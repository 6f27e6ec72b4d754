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
  uint64_t channel = 0;    // in that `sudog`
  uint64_t next_case = 0;  // likewise, in a select
  uint64_t element = 0;    // in that `hchan`, its type
  int offset_shift = 0;    // Go 1.18 has a flag below each offset
  Address types;           // from which the names of types are counted
};

// From the descriptors of types that every Go program has for its collector, and from the code that
// uses the variables. Nothing if they are not as expected, or the program has not begun.
std::optional<Layout> find_layout(MappedModule& program, const TargetMemory& memory);

// Where a collection begins, and what tells the bounds of the heap's objects.
struct HeapLayout {
  std::vector<AddressRange> globals;  // those with pointers
  Address spans;                      // the slice `allspans`
  Address processors;                 // the slice `allp`
  uint64_t timers = 0;                // in each
  uint64_t timers_size = 0;
  // Offsets in an `mspan`.
  uint64_t start = 0;
  uint64_t pages = 0;
  uint64_t object_size = 0;
  uint64_t size_class = 0;
  uint64_t state = 0;
  uint64_t size = 0;
};

// Likewise. Nothing for a program that can load plugins, which have globals of their own.
std::optional<HeapLayout> find_heap_layout(MappedModule& program, const Layout& layout,
                                           const TargetMemory& memory);

// `[]main.Job`. Empty if it cannot be read.
std::string type_name(Address type, const Layout& layout, const TargetMemory& memory);

}  // namespace hotstack::go
