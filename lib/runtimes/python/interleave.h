#pragma once

#include <span>

#include "runtimes/interpreter_frames.h"

namespace hotstack::python {

// Before 3.11 each call has a native call of the loop to itself, and nothing but their order tells
// which. Gives `calls` their anchors.
void anchor_in_order(std::span<NamedCall> calls, const EvalLoop& loop, const MixedStack& stack);
// The same for calls of a later moment, of which only the outermost is known to be in `stack`.
void anchor_at_root(std::span<NamedCall> calls, const EvalLoop& loop, const MixedStack& stack);

// After `interleave`, before 3.11: hides the few frames of `interpreter` by which one Python
// function calls the next. Later versions have none.
void hide_plain_calls(AddressRange interpreter, MixedStack& stack);

}  // namespace hotstack::python
