// Which waits can never end. Only a goroutine that can reach a channel or a lock can end a wait on
// it. So the heap is marked as a collector would, but from the goroutines that can run alone; a
// waiter joins those once its object is marked. Any word may be a pointer, which errs on the side
// of the living.
#pragma once

#include <optional>
#include <set>
#include <vector>

#include "runtimes/go/goroutines.h"

namespace hotstack::go {

struct Waiting {
  Goroutine goroutine;
  // Where the wait's objects are known: those through which it can be ended. There may be none.
  std::optional<std::vector<Address>> objects;
};

// The ids of those that are left. `all` must have every goroutine, and none may run meanwhile.
// Nothing if too much can be reached to go through it in a moment.
std::optional<std::set<uint64_t>> find_unreached(std::span<const Waiting> all, const Layout& layout,
                                                 const HeapLayout& heap,
                                                 const TargetMemory& memory);

}  // namespace hotstack::go
