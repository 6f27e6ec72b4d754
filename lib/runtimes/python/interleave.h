#pragma once

#include <algorithm>
#include <optional>
#include <span>
#include <vector>

#include "runtimes/python/call_namer.h"
#include "runtimes/runtime.h"

namespace hotstack::python {

// The code of _PyEval_EvalFrameDefault. One native call of it runs any number of Python's.
struct EvalLoop {
  std::vector<AddressRange> parts;

  bool runs(const MixedFrame& frame) const {
    return std::ranges::any_of(
        parts, [&](const AddressRange& part) { return part.contains(frame.raw.code.inside()); });
  }
};

// The native frame that has `anchor` among its local variables.
std::optional<size_t> frame_holding(const MixedStack& stack, Address anchor);

// Before 3.11 each call has a native call of the loop to itself, and nothing but their order tells
// which. Gives `calls` their anchors.
void anchor_in_order(std::span<NamedCall> calls, const EvalLoop& loop, const MixedStack& stack);
// The same for calls of a later moment, of which only the outermost is known to be in `stack`.
void anchor_at_root(std::span<NamedCall> calls, const EvalLoop& loop, const MixedStack& stack);

// Puts calls in the stead of the native frames that run them. False, with nothing changed, if they
// do not belong to this stack.
bool interleave(std::span<const NamedCall> calls, const EvalLoop& loop, RuntimeHost& host,
                MixedStack& stack);

// After `interleave`, before 3.11: hides the few frames of `interpreter` by which one Python
// function calls the next. Later versions have none.
void hide_plain_calls(AddressRange interpreter, MixedStack& stack);

// Makes the stack one of Python's calls alone, below the native frames that entered Python.
void replace_native(std::span<const NamedCall> calls, const EvalLoop& loop, MixedStack& stack);

}  // namespace hotstack::python
