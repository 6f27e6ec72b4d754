// Which regular expression a thread is matching.
#pragma once

#include <span>
#include <string>

#include "runtimes/node/heap.h"

namespace hotstack::nodejs {

// Each gives the pattern, or "".

// For a frame of machine code, whose Code object is `code`.
std::string pattern_of_code(const Heap& heap, const Snapshot& snapshot, const RawFrame& frame,
                            Address code);
// At first, V8 interprets a regular expression in C++. `callees` are the frames above `caller`.
std::string interpreted_pattern(const Heap& heap, const Snapshot& snapshot,
                                std::span<const MixedFrame> callees, const RawFrame& caller);

}  // namespace hotstack::nodejs
