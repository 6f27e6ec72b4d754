#pragma once

#include <optional>

#include "capture/snapshot.h"
#include "runtimes/julia/heap.h"
#include "runtimes/julia/layout.h"

namespace hotstack::julia {

// What one call of Julia's interpreter is running: top-level code as a rule, or any method under
// --compile=min. `frame` is the stack between that call's stack pointer and its caller's.
std::optional<Frame> interpreted_frame(const Layout& layout, const Snapshot& snapshot,
                                       AddressRange frame, Heap& heap);

}  // namespace hotstack::julia
