#pragma once

#include <optional>

#include "unwind/step.h"

namespace hotstack {

struct LocatedFramePointer {
  Address value;
  Found found;
};

// /proc does not show a sleeping thread's frame pointer, and the table of a function that keeps
// one counts from there. This finds it on the stack: where the prologue put it, or else, as after
// alloca, at the first return address further up whose call can have led to this function, and
// whose own callers are sound. Nothing where that stays in doubt.
std::optional<LocatedFramePointer> search_frame_pointer(const RawFrame& frame,
                                                        const UnwindRule& rule, CodeMap& code,
                                                        StackReader& stack);

}  // namespace hotstack
