#include "analyze/findings/loop.h"

#include <algorithm>
#include <array>
#include <map>
#include <set>

#include "analyze/stacks/own_frames.h"
#include "analyze/words.h"

namespace hotstack {
namespace {

struct SeenStack {
  uint64_t samples = 0;
  uint32_t depth = 0;  // of its user frames
  bool complete = false;
  bool has_language = false;
};
using SeenStacks = std::map<StackId, SeenStack>;

// Root first. They are not kept, since a long profile has very many stacks.
std::vector<FrameId> user_frames(const Profile& profile, StackId stack) {
  std::vector<FrameId> frames = profile.stacks.frames(stack);
  std::erase_if(frames, [&](FrameId id) { return profile.frames[id].kind == FrameKind::kernel; });
  std::ranges::reverse(frames);
  return frames;
}

// The innermost user frame that passes `test`.
template <class Test>
std::optional<FrameId> innermost(const Profile& profile, StackId stack, const Test& test) {
  for (const FrameId id : profile.stacks.frames(stack)) {
    if (profile.frames[id].kind != FrameKind::kernel && test(profile.frames[id])) return id;
  }
  return std::nullopt;
}

SeenStacks seen_stacks(const Profile& profile, std::span<const Run> runs) {
  SeenStacks stacks;
  for (const Run& run : runs) stacks[run.stack].samples += run.count;
  int64_t lead_of_read = 0;
  for (auto& [id, stack] : stacks) {
    const std::vector<FrameId> frames = user_frames(profile, id);
    stack.depth = frames.size();
    stack.complete = is_complete(profile.stacks.end(id));
    stack.has_language = std::ranges::any_of(
        frames, [&](FrameId frame) { return is_language(profile.frames[frame].kind); });
    lead_of_read += (stack.has_language ? 1 : -1) * static_cast<int64_t>(stack.samples);
  }
  // An interpreter's sample whose calls could not be read does not show that they had returned.
  for (auto& [id, stack] : stacks) {
    if (lead_of_read <= 0 || stack.has_language) continue;
    const auto inner = innermost(
        profile, id, [&](const Frame& frame) { return !is_system_frame(profile, frame); });
    if (inner && is_of_runtime(profile.frames[*inner].role)) stack.complete = false;
  }
  return stacks;
}

// The frames that the thread never left, root first. A cut stack does not show that the thread had
// left its outer frames, so cut stacks count only where they are the most.
std::vector<FrameId> common_frames(const Profile& profile, const SeenStacks& stacks) {
  const auto name = [&](FrameId id) { return std::string_view(profile.frames[id].function); };
  int64_t lead_of_complete = 0;
  for (const auto& [id, stack] : stacks) {
    const auto samples = static_cast<int64_t>(stack.depth == 0 ? 0 : stack.samples);
    lead_of_complete += stack.complete ? samples : -samples;
  }
  std::optional<std::vector<FrameId>> common;
  for (const auto& [id, stack] : stacks) {
    if (stack.depth == 0 || (lead_of_complete > 0 && !stack.complete)) continue;
    // While the kernel enters a signal's handler, that can seem to have no caller.
    if (stack.depth == 1 && static_cast<int64_t>(stack.samples) * 20 < lead_of_complete) continue;
    const std::vector<FrameId> frames = user_frames(profile, id);
    if (!common) {
      common = frames;
    } else if (lead_of_complete > 0) {
      common->erase(std::ranges::mismatch(*common, frames, {}, name, name).in1, common->end());
    } else {
      std::set<std::string_view> names;
      for (const FrameId frame : frames) names.insert(name(frame));
      std::erase_if(*common, [&](FrameId frame) { return !names.contains(name(frame)); });
    }
  }
  return common.value_or(std::vector<FrameId>());
}

// Which frame is most often the innermost one that passes `test`.
template <class Test>
std::optional<FrameId> commonest_frame(const Profile& profile, const SeenStacks& stacks,
                                       const Test& test) {
  std::map<FrameId, uint64_t> samples;
  for (const auto& [id, stack] : stacks) {
    if (const auto found = innermost(profile, id, test)) samples[*found] += stack.samples;
  }
  const auto best = std::ranges::max_element(samples, {}, [](auto& entry) { return entry.second; });
  return best == samples.end() ? std::nullopt : std::optional(best->first);
}

bool is_scripts(const Frame& frame) {
  return is_language(frame.kind) && frame.role == FrameRole::program;
}

// Growing: each quarter of the time is deeper at its shallowest than the one before, up to the
// depth where stacks are cut, and the last never comes up to where the first was.
void measure_growth(const Profile& profile, std::span<const Run> runs, const SeenStacks& stacks,
                    Loop& loop) {
  constexpr size_t kParts = 4;
  std::array<size_t, kParts> least;
  least.fill(SIZE_MAX);
  std::array<size_t, kParts> most{};
  size_t cut_at = SIZE_MAX;
  const double span = std::max(in_seconds(runs.back().end() - runs.front().start), 1e-9);
  const auto part_at = [&](Nanos time) {
    const double part = kParts * in_seconds(time - runs.front().start) / span;
    return static_cast<size_t>(std::clamp<double>(part, 0, kParts - 1));
  };
  for (const Run& run : runs) {
    const size_t depth = stacks.at(run.stack).depth;
    const StackEnd end = profile.stacks.end(run.stack);
    if (depth == 0 || (!is_complete(end) && end != StackEnd::max_depth)) continue;
    if (end == StackEnd::max_depth) cut_at = std::min(cut_at, depth);
    if (loop.first_depth == 0) loop.first_depth = depth;
    loop.last_depth = depth;
    loop.last_is_cut = end == StackEnd::max_depth;
    for (size_t part = part_at(run.start); part <= part_at(run.end() - run.period); ++part) {
      least[part] = std::min(least[part], depth);
      most[part] = std::max(most[part], depth);
    }
  }
  for (size_t part = 1; part < kParts; ++part) {
    if (least[part] == SIZE_MAX || (least[part] <= least[part - 1] && least[part] < cut_at)) return;
  }
  if (least.back() >= least[0] + 8 && least.back() >= most[0]) loop.shape = LoopShape::growing;
}

// `runs` without those in the first and last twentieth of their time.
std::span<const Run> middle_of(std::span<const Run> runs, bool cut_start, bool cut_end) {
  const Nanos begin = runs.front().start;
  const Nanos end = runs.back().end();
  const Nanos edge = (end - begin) / 20;
  while (cut_start && runs.size() > 1 && runs.front().end() <= begin + edge) runs = runs.subspan(1);
  while (cut_end && runs.size() > 1 && runs.back().start >= end - edge) {
    runs = runs.first(runs.size() - 1);
  }
  return runs;
}

}  // namespace

std::string_view describe(LoopShape shape) {
  return shape == LoopShape::steady     ? "steady"
         : shape == LoopShape::changing ? "changing"
                                        : "growing";
}

Loop find_loop(const Profile& profile, std::span<const Run> runs, bool calls_kernel) {
  Loop loop;
  const Nanos begin = runs.front().start;
  const bool ended = profile.stats.duration - runs.back().end() > 3 * runs.back().period;
  runs = middle_of(runs, false, ended);
  SeenStacks stacks = seen_stacks(profile, runs);
  measure_growth(profile, runs, stacks, loop);
  std::vector<FrameId> common = common_frames(profile, stacks);

  // A thread that was seen starting up has been outside every function of its program.
  const auto is_own = [&](FrameId id) { return is_own_frame(profile, profile.frames[id]); };
  if (std::ranges::none_of(common, is_own) || loop.shape == LoopShape::growing) {
    const std::span<const Run> later = middle_of(runs, true, false);
    SeenStacks later_stacks = seen_stacks(profile, later);
    std::vector<FrameId> later_common = common_frames(profile, later_stacks);
    const auto leaf = [&](const std::vector<FrameId>& frames) {
      return frames.empty() ? "" : std::string_view(profile.frames[frames.back()].function);
    };
    if (later_common.size() > common.size() && leaf(later_common) != leaf(common)) {
      stacks = std::move(later_stacks);
      common = std::move(later_common);
      loop.lead_in = later.front().start - begin;
    }
  }

  loop.commonest =
      std::ranges::max_element(stacks, {}, [](auto& entry) { return entry.second.samples; })->first;
  if (common.empty()) return loop;
  // What is inlined into a loop is a part of it.
  const auto is_call = [&](FrameId id) { return !profile.frames[id].inlined; };
  const bool goes_deeper = std::ranges::any_of(stacks, [&](const auto& entry) {
    const std::vector<FrameId> frames = user_frames(profile, entry.first);
    if (entry.second.complete && frames.size() >= common.size()) {
      return std::any_of(frames.begin() + std::ssize(common), frames.end(), is_call);
    }
    return !frames.empty() && is_call(frames.back()) &&
           profile.frames[frames.back()].function != profile.frames[common.back()].function;
  });
  if (loop.shape != LoopShape::growing && goes_deeper) loop.shape = LoopShape::changing;
  if (calls_kernel && std::ranges::any_of(common, is_own)) {
    for (; !is_own(common.back()); common.pop_back()) loop.callee = common.back();
    // One sample in the loop's own code is enough to take the call out of the common frames.
    const std::vector<FrameId> usual = user_frames(profile, loop.commonest);
    if (!loop.callee && stacks.at(loop.commonest).complete && usual.size() > common.size() &&
        !is_own(usual[common.size()])) {
      loop.callee = usual[common.size()];
    }
  }
  if (std::ranges::none_of(common, [&](FrameId id) { return is_scripts(profile.frames[id]); }))
    loop.callback = commonest_frame(profile, stacks, is_scripts);
  const std::string& function = profile.frames[common.back()].function;
  loop.frame = commonest_frame(profile, stacks,
                               [&](const Frame& frame) { return frame.function == function; });
  return loop;
}

}  // namespace hotstack
