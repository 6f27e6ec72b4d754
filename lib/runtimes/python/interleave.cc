#include "runtimes/python/interleave.h"

#include <algorithm>

namespace hotstack::python {

void anchor_in_order(std::span<NamedCall> calls, const EvalLoop& loop, const MixedStack& stack) {
  const auto entries = static_cast<size_t>(std::ranges::count_if(
      stack.frames, [&](const MixedFrame& frame) { return loop.runs(frame); }));
  std::optional<size_t> entry = eval_from(stack, 0, loop);
  // The innermost may have yet to link its frame, or have unlinked it.
  if (entry && *entry <= 1 && entries > calls.size()) entry = eval_from(stack, *entry + 1, loop);
  for (NamedCall& call : calls) {
    call.anchor = entry ? stack.frames[*entry].raw.registers.sp() : kOnNoFrame;
    if (entry) entry = eval_from(stack, *entry + 1, loop);
  }
}

void anchor_at_root(std::span<NamedCall> calls, const EvalLoop& loop, const MixedStack& stack) {
  Address root = kOnNoFrame;
  for (const MixedFrame& frame : stack.frames) {
    if (is_complete(stack.end) && loop.runs(frame)) root = frame.raw.registers.sp();
  }
  for (NamedCall& call : calls) call.anchor = root;
}

void hide_plain_calls(AddressRange interpreter, MixedStack& stack) {
  constexpr size_t kLongestPlainCall = 6;
  const std::span<MixedFrame> frames = stack.frames;
  size_t gap =
      SIZE_MAX;  // where the frames after the latest Python call begin, while all are plain
  for (size_t i = 0; i < frames.size(); ++i) {
    if (!interpreter.contains(frames[i].raw.code.inside())) {
      gap = SIZE_MAX;
    } else if (!frames[i].places.empty()) {
      if (gap <= i && i - gap <= kLongestPlainCall) {
        for (MixedFrame& frame : frames.subspan(gap, i - gap)) frame.hidden = true;
      }
      gap = i + 1;
    }
  }
}

}  // namespace hotstack::python
