#include "runtimes/interpreter_frames.h"

namespace hotstack {
namespace {

// A larger step is one to another stack.
constexpr uint64_t kLargestEvalFrame = 128 << 10;
// Those at the start that share their anchor.
std::span<const NamedCall> first_group(std::span<const NamedCall> calls) {
  const auto other = std::ranges::find_if(
      calls, [&](const NamedCall& call) { return call.anchor != calls.front().anchor; });
  return {calls.begin(), other};
}

void add_places(std::span<const NamedCall> calls, MixedFrame& frame) {
  for (const NamedCall& call : calls) frame.places.push_back(call.place);
}

std::optional<size_t> holder_from(const MixedStack& stack, size_t from, Address anchor) {
  for (size_t i = from; i + 1 < stack.frames.size(); ++i) {
    const AddressRange locals{stack.frames[i].raw.registers.sp(),
                              stack.frames[i + 1].raw.registers.sp()};
    if (locals.contains(anchor) && locals.size() <= kLargestEvalFrame) return i;
  }
  return std::nullopt;
}

}  // namespace

std::optional<size_t> eval_from(const MixedStack& stack, size_t from, const EvalLoop& loop) {
  for (size_t i = from; i < stack.frames.size(); ++i) {
    if (loop.runs(stack.frames[i])) return i;
  }
  return std::nullopt;
}

std::optional<size_t> frame_holding(const MixedStack& stack, Address anchor) {
  return holder_from(stack, 0, anchor);
}

bool interleave(std::span<const NamedCall> calls, const EvalLoop& loop, RuntimeHost& host,
                MixedStack& stack) {
  std::vector<std::pair<size_t, std::span<const NamedCall>>> placed;
  while (!calls.empty()) {
    const std::span<const NamedCall> group = first_group(calls);
    const Address anchor = group.front().anchor;
    const size_t from = placed.empty() ? 0 : placed.back().first + 1;
    const auto index =
        anchor == Address{} ? eval_from(stack, from, loop) : holder_from(stack, from, anchor);
    if (!index) break;
    placed.emplace_back(*index, group);
    calls = calls.subspan(group.size());
  }
  // What is left must lie beyond the end of a native stack that is cut.
  if (!calls.empty()) {
    if (is_complete(stack.end)) return false;
    const Address anchor = calls.front().anchor;
    if (anchor != Address{} && !stack.frames.empty() &&
        stack.frames.back().raw.registers.sp() - anchor - 1 < kLargestEvalFrame) {
      return false;
    }
  }

  for (const auto& [index, group] : placed) {
    // A part of the loop may be unknown to us. But a scan may also have missed its frame.
    const bool missed =
        !loop.runs(stack.frames[index]) && stack.frames[index + 1].raw.found == Found::scan;
    add_places(group, stack.frames[missed ? index + 1 : index]);
    if (!missed) stack.frames[index].hidden = true;
    if (group.front().anchor == Address{}) {
      stack.frames.resize(index + 1);
      stack.end = StackEnd::max_depth;
    }
  }
  if (!calls.empty() && stack.end != StackEnd::max_depth) {
    MixedFrame rest{.hidden = true};
    rest.places.push_back(
        host.place({{.function = "[native frames missing]", .kind = FrameKind::unnamed}}));
    add_places(calls, rest);
    stack.frames.push_back(std::move(rest));
  }
  return true;
}

void replace_native(std::span<const NamedCall> calls, bool shortened, const EvalLoop& loop,
                    RuntimeHost& host, MixedStack& stack) {
  // The frames beyond the outermost entry are the same at both moments only if the entry is.
  const auto entry = frame_holding(stack, calls.back().anchor);
  const bool same_root = entry && !eval_from(stack, *entry + 1, loop);
  stack.frames.erase(
      stack.frames.begin(),
      same_root ? stack.frames.begin() + static_cast<ptrdiff_t>(*entry) + 1 : stack.frames.end());
  if (!same_root) {
    stack.end = calls.back().anchor == Address{} ? StackEnd::max_depth : StackEnd::unreadable;
  }
  MixedFrame alone{.hidden = true};
  // Or their time would seem to be their caller's own.
  if (shortened) {
    alone.places.push_back(host.place({{.function = "[brief calls]", .kind = FrameKind::unnamed}}));
  }
  add_places(calls, alone);
  stack.frames.insert(stack.frames.begin(), std::move(alone));
}

}  // namespace hotstack
