#include "runtimes/python/unstopped.h"

#include <algorithm>

namespace hotstack::python {
namespace {

constexpr size_t kReadings = 5;
constexpr int kMostAttempts = 8;
// The interpreter's own pointer is past the instruction, or past the caches that follow it.
constexpr uint64_t kLongestInstruction = 20;

// Drops from `read` what `other` does not confirm. A call is confirmed if it is in both, and its
// caller has not moved.
void keep_agreed(Calls& read, const std::vector<Call>& other) {
  std::vector<Call>& calls = read.calls;
  auto [ours, theirs] = std::mismatch(calls.rbegin(), calls.rend(), other.rbegin(), other.rend());
  if (ours != calls.rend() && theirs != other.rend() && ours->frame == theirs->frame &&
      ours->code == theirs->code) {
    ++ours;
  }
  read.shortened = read.shortened || ours != calls.rend();
  calls.erase(calls.begin(), ours.base());
}

bool has_pointer_to(const RawFrame& frame, Address instruction) {
  for (unsigned number = 0; number < kRegisterCount; ++number) {
    const auto value = frame.registers.get(number);
    if (value && *value - instruction.value <= kLongestInstruction) return true;
  }
  return false;
}

}  // namespace

Calls read_running(const Layout& layout, const TargetMemory& target, std::span<const State> states,
                   size_t most, const Settled& settled, CopiedMemory& codes) {
  const auto read = [&](CopiedMemory& copy) {
    Reading reading(copy, target);
    return read_calls(layout, reading, states, most);
  };
  for (int attempt = 0; attempt < kMostAttempts; ++attempt) {
    CopiedMemory first;
    Calls guess = read(first);
    if (!guess.found) return guess;
    if (!guess.sound) continue;
    std::vector<AddressRange> ranges = likely_ranges(layout, states, guess.calls);
    // The entries into the interpreter, on the native stack.
    for (const Call& call : guess.calls) {
      if (call.anchor != Address{} && call.anchor != ranges.back().start) {
        ranges.push_back({call.anchor, call.anchor + layout.frame_size()});
      }
    }

    std::optional<Calls> agreed;
    size_t sound = 0;
    for (CopiedMemory& copy : copy_together(target, std::vector(kReadings, ranges))) {
      Calls one = read(copy);
      if (!one.sound) continue;
      ++sound;
      if (agreed) keep_agreed(*agreed, one.calls);
      if (!agreed) agreed = std::move(one);
    }
    if (!agreed || sound < kReadings - 1) continue;

    const std::vector<Address> unsettled = unsettled_codes(agreed->calls, settled);
    if (!unsettled.empty()) {
      codes = {};
      Reading reading(codes, target);
      read_codes(layout, reading, unsettled);
      // They were alive if their calls still are.
      CopiedMemory last;
      const Calls after = read(last);
      if (!after.sound) continue;
      keep_agreed(*agreed, after.calls);
    }
    return std::move(*agreed);
  }
  return {.found = true, .sound = false};
}

bool stood_at(std::span<const Call> calls, const EvalLoop& loop, const MixedStack& stack) {
  ptrdiff_t entries = 0;
  Address previous;
  for (const Call& call : calls) {
    if (entries > 0 && call.anchor == previous) continue;
    previous = call.anchor;
    ++entries;
    const auto index = frame_holding(stack, call.anchor);
    if (!index || !has_pointer_to(stack.frames[*index].raw, call.instruction)) return false;
  }
  return std::ranges::count_if(
             stack.frames, [&](const MixedFrame& frame) { return loop.runs(frame); }) <= entries;
}

}  // namespace hotstack::python
