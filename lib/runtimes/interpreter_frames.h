// Puts the calls that an interpreter runs among the frames of the machine's stack.
#pragma once

#include <algorithm>
#include <optional>
#include <span>
#include <vector>

#include "runtimes/runtime.h"

namespace hotstack {

// The code of the interpreter's loop. One native call of it runs any number of the language's.
struct EvalLoop {
  std::vector<AddressRange> parts;

  bool runs(const MixedFrame& frame) const {
    return std::ranges::any_of(
        parts, [&](const AddressRange& part) { return part.contains(frame.raw.code.inside()); });
  }
};

// A call that is shown.
struct NamedCall {
  PlaceId place{};
  // Among the local variables of the native frame that runs it. Null if the walk ended before it
  // came to that.
  Address anchor;
};

// The anchor of calls whose native frame is beyond the end of a cut stack.
constexpr Address kOnNoFrame{1};

// The first frame of the loop at index `from` or beyond.
std::optional<size_t> eval_from(const MixedStack& stack, size_t from, const EvalLoop& loop);
// The native frame that has `anchor` among its local variables.
std::optional<size_t> frame_holding(const MixedStack& stack, Address anchor);

// Puts calls in the stead of the native frames that run them. False, with nothing changed, if they
// do not belong to this stack.
bool interleave(std::span<const NamedCall> calls, const EvalLoop& loop, RuntimeHost& host,
                MixedStack& stack);

// For calls of a later moment than `stack`: makes it one of those alone, below the native frames
// that entered the interpreter. `shortened` if further calls ended while they were read.
void replace_native(std::span<const NamedCall> calls, bool shortened, const EvalLoop& loop,
                    RuntimeHost& host, MixedStack& stack);

}  // namespace hotstack
