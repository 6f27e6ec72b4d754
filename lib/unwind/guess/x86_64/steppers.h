#pragma once

#include "unwind/guess/guesses.h"

namespace hotstack {

// By the frame pointer, where that cannot skip a caller.
std::optional<Step> step_by_frame_pointer(const RawFrame& frame, CodeMap& code, StackReader& stack);
// By searching the stack for the address after a call that can have led to this frame.
std::optional<Step> step_by_scan(const RawFrame& frame, CodeMap& code, StackReader& stack);

}  // namespace hotstack
