#include "runtimes/python/frames.h"

#include <algorithm>

namespace hotstack::python {
namespace {

// Frames with this owner, or a later one, are no calls: they lie on the native stack, and mark
// where the interpreter was entered. 3.11 has none.
constexpr uint8_t kOwnedByInterpreter = 3;
constexpr uint8_t kLastOwner = 4;

// 3.11's _PyCFrame: one on the native stack for each entry into the interpreter, and one at the
// end.
constexpr size_t kCFrameCurrent = 8;
constexpr size_t kCFramePrevious = 16;
constexpr size_t kCFrameSize = 24;

class FrameWalk {
 public:
  FrameWalk(const Layout& layout, Reading& reading, std::string_view state, size_t most)
      : layout_(layout),
        reading_(reading),
        dead_(layout.has_frame_objects()
                  ? AddressRange{}
                  : AddressRange{pointer_in(state, layout.thread.chunk + 8),
                                 pointer_in(state, layout.thread.chunk + 16)}),
        most_(most) {
    calls.reserve(64);
  }

  // False if a check fails.
  bool run(Address start) {
    if (layout_.has_frame_objects()) return follow(start, {});
    if (layout_.minor == 11) return through_cframes(start);
    if (layout_.minor == 12) {
      const std::string_view cframe = reading_.bytes(start, sizeof start);
      if (cframe.empty()) return false;
      start = pointer_in(cframe, 0);
    }
    return follow(start, {}) && (full() || anchored_ == calls.size());
  }

  std::vector<Call> calls;

 private:
  bool full() const { return calls.size() > most_; }

  bool through_cframes(Address cframe) {
    std::string_view bytes = reading_.bytes(cframe, kCFrameSize);
    while (!bytes.empty() && !full() && ++steps_ < 4 * most_ + 64) {
      const Address outer = pointer_in(bytes, kCFramePrevious);
      if (outer == Address{}) return true;
      const std::string_view outer_bytes = reading_.bytes(outer, kCFrameSize);
      if (!follow(pointer_in(bytes, kCFrameCurrent), pointer_in(outer_bytes, kCFrameCurrent))) {
        return false;
      }
      if (!full()) anchor_at(cframe);
      cframe = outer;
      bytes = outer_bytes;
    }
    return full();
  }

  bool follow(Address frame, Address until) {
    // Brent's test for a circle: the frame that was passed at the last power of two.
    Address marked;
    for (size_t count = 1; frame != until && !full(); ++count) {
      if (frame.value % 8 != 0 || frame == marked || dead_.contains(frame)) return false;
      if (++steps_ >= 4 * most_ + 64) return false;
      if ((count & (count - 1)) == 0) marked = frame;
      const std::string_view bytes = reading_.bytes_on_page(frame, layout_.frame_size());
      if (bytes.empty()) return false;
      const auto owner =
          static_cast<uint8_t>(layout_.has_frame_objects() ? '\0' : bytes[layout_.frame.owner]);
      if (owner > kLastOwner) return false;
      if (owner >= kOwnedByInterpreter) {
        anchor_at(frame);
      } else {
        calls.push_back(call_in(layout_, frame, bytes, [&](Address at) {
          return pointer_in(reading_.bytes(at, sizeof at), 0);
        }));
      }
      frame = pointer_in(bytes, layout_.frame.previous);
    }
    return true;
  }

  void anchor_at(Address anchor) {
    for (; anchored_ < calls.size(); ++anchored_) calls[anchored_].anchor = anchor;
  }

  const Layout& layout_;
  Reading& reading_;
  const AddressRange dead_;  // frames there have returned
  const size_t most_;
  size_t anchored_ = 0;
  size_t steps_ = 0;
};

bool is_holder(const State& state, Reading& reading) {
  const std::string_view gil = reading.bytes(state.gil, kGilLocked + 4);
  return pointer_in(gil, kGilHolder) == state.address && value_in<int32_t>(gil, kGilLocked) == 1;
}

}  // namespace

Call call_in(const Layout& layout, Address frame, std::string_view bytes,
             const std::function<Address(Address)>& pointer_at) {
  const Address code = untagged(pointer_in(bytes, layout.frame.code));
  if (layout.has_frame_objects()) {
    // An index, which counts bytes before 3.10. It is -1 until the frame begins.
    const int32_t last = value_in<int32_t>(bytes, layout.frame.instruction).value_or(0);
    return {frame, code,
            code + static_cast<uint64_t>(std::max(last, 0)) * (layout.minor == 10 ? 2 : 1)};
  }
  const Address instruction = pointer_in(bytes, layout.frame.instruction);
  const uint64_t copy =
      layout.frame.copy == 0 ? 0 : value_in<uint32_t>(bytes, layout.frame.copy).value_or(0);
  if (copy == 0) return {frame, code, instruction};
  const Address first = pointer_at(pointer_at(code + layout.code.copies) + 8 + 8 * copy);
  return {frame, code, code + layout.code.instructions + (instruction - first)};
}

uint64_t instruction_index(const Layout& layout, const Call& call) {
  // Before 3.13, a frame that has not begun points just before its first instruction.
  const Address first = call.code + layout.code.instructions;
  return call.instruction == first - 2 ? 0 : (call.instruction - first) / 2;
}

Calls read_calls(const Layout& layout, Reading& reading, std::span<const State> states,
                 size_t most) {
  Calls result;
  for (const State& state : states) {
    const std::string_view bytes = reading.bytes(state.address, layout.thread_size());
    if (!is_current(layout, state, bytes)) continue;
    result.found = true;
    result.holds_gil = result.holds_gil || is_holder(state, reading);
    FrameWalk walk(layout, reading, bytes, most);
    if (!walk.run(pointer_in(bytes, layout.thread.frame))) {
      result.sound = false;
    } else if (result.calls.empty()) {
      result.calls = std::move(walk.calls);
    } else {
      // One interpreter has called another, and the native stack tells which.
      result.calls.insert(result.calls.end(), walk.calls.begin(), walk.calls.end());
      std::ranges::stable_sort(result.calls, {}, [](const Call& call) { return call.anchor - 1; });
    }
  }
  return result;
}

std::vector<AddressRange> likely_ranges(const Layout& layout, std::span<const State> states,
                                        std::span<const Call> last) {
  // Each range costs as much as copying a few thousand bytes.
  constexpr uint64_t kNear = 2048;
  constexpr size_t kMostRanges = 256;
  std::vector<Address> frames;
  frames.reserve(last.size());
  for (const Call& call : last) frames.push_back(call.frame);
  std::ranges::sort(frames);

  std::vector<AddressRange> ranges;
  for (const Address frame : frames) {
    if (!ranges.empty() && frame <= ranges.back().end) {
      ranges.back().end = frame + kNear;
    } else if (ranges.size() < kMostRanges) {
      ranges.push_back({frame, frame + kNear});
    }
  }
  for (const State& state : states) {
    ranges.push_back({state.address, state.address + layout.thread_size()});
    ranges.push_back({state.gil, state.gil + kGilLocked + 4});
  }
  return ranges;
}

}  // namespace hotstack::python
