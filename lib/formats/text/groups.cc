#include "formats/text/groups.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <tuple>

#include "analyze/stacks/own_frames.h"
#include "analyze/stacks/waits.h"

namespace hotstack {
namespace {

using WaitCounts = std::map<const Wait*, uint64_t>;

// Samples that are alike in all that can set groups apart.
struct SampleKind {
  StackId stack{};
  StackId unviewed{};  // only where the kernel frames are wanted from it
  ThreadState state{};
  const Thread* thread = nullptr;  // only under View::by_thread
  std::string_view syscall;
  std::string_view wchan;
  std::string_view named_state;

  auto operator<=>(const SampleKind&) const = default;
};

struct SampleTally {
  uint64_t samples = 0;
  ThreadList threads;
  WaitCounts waits;
};

bool shows_kernel_anyway(ThreadState state) {
  return state == ThreadState::uninterruptible || state == ThreadState::frozen;
}

std::map<SampleKind, SampleTally> tally_samples(const Profile& whole, const Profile& shown,
                                                const View& view, Waits& waits) {
  std::map<SampleKind, SampleTally> tallies;
  for (size_t i = 0; i < shown.threads.size(); ++i) {
    const Thread& thread = shown.threads[i];
    auto next = whole.threads[i].runs.begin();
    for (const Run& run : thread.runs) {
      const Run& original = next_original(next, run);
      if (view.state == StateFilter::waiting && !is_waiting(run.state)) continue;
      SampleKind kind{run.stack, {}, run.state, view.by_thread ? &thread : nullptr};
      const KernelCall& call = shown.calls[run.call];
      if (run.state != ThreadState::running) kind.syscall = call.syscall;
      if (run.note != NoteId::none) kind.named_state = shown.notes[run.note].state;
      if (shows_kernel_anyway(run.state)) {
        kind.unviewed = original.stack;
        kind.wchan = call.wchan;
      }
      SampleTally& tally = tallies[kind];
      tally.samples += run.count;
      if (tally.threads.empty() || tally.threads.back() != &thread)
        tally.threads.push_back(&thread);
      const Wait& wait = waits.of(whole.threads[i], original);
      if (!wait.what.empty()) tally.waits[&wait] += run.count;
    }
  }
  return tallies;
}

Outline outline_from(const Profile& whole, const Profile& shown, const Labeller& labeller,
                     const StackGroup::Path::Source& source) {
  std::vector<FrameId> frames;
  if (source.kernel_from) {
    frames = whole.stacks.frames(*source.kernel_from);
    std::erase_if(frames, [&](FrameId id) { return whole.frames[id].kind != FrameKind::kernel; });
  }
  const std::vector<FrameId> rest = shown.stacks.frames(source.stack);
  frames.insert(frames.end(), rest.begin(), rest.end());
  return outline_of(shown, labeller, frames, shown.stacks.end(source.stack));
}

// The commonest wait of a group, with the commonest few things that it is on.
std::string wait_words(const WaitCounts& waits) {
  const bool any_object =
      std::ranges::any_of(waits, [](const auto& entry) { return entry.first->object != nullptr; });
  std::map<std::string, uint64_t> whats;
  std::map<std::string, uint64_t> whiches;
  for (const auto& [wait, samples] : waits) {
    if (wait->what.empty() || (any_object && wait->object == nullptr)) continue;
    whats[wait->what] += samples;
    if (!wait->which.empty()) whiches[wait->which] += samples;
  }
  // A lock is not listed both with and without its owner.
  for (auto it = whiches.begin(); it != whiches.end();) {
    const auto next = std::next(it);
    if (next != whiches.end() && next->first.starts_with(it->first + ",")) whiches.erase(it);
    it = next;
  }
  const auto ranked = [](const std::map<std::string, uint64_t>& counts) {
    std::vector<std::string> texts;
    texts.reserve(counts.size());
    for (const auto& entry : counts) texts.push_back(entry.first);
    std::ranges::stable_sort(texts, std::greater(), [&](auto& text) { return counts.at(text); });
    return texts;
  };
  std::string words;
  for (const std::string& what : ranked(whats)) words += (words.empty() ? "" : " or ") + what;
  return whiches.empty() ? words : words + " (" + list_words(ranked(whiches), 2) + ")";
}

// Of waits that last equally long, those of a runtime's own threads come last.
void sort_groups(const Profile& whole, const Profile& shown, std::vector<StackGroup>& groups) {
  using Rank = std::tuple<bool, bool, uint64_t, bool, ptrdiff_t>;
  std::vector<uint64_t> lived;
  lived.reserve(whole.threads.size());
  for (const Thread& thread : whole.threads) lived.push_back(thread.samples());
  std::vector<std::pair<Rank, StackGroup*>> ranked;
  ranked.reserve(groups.size());
  for (StackGroup& group : groups) {
    const ptrdiff_t first = group.threads[0] - shown.threads.data();
    const bool lasts = group.samples * 10 >= lived[first];
    const bool own = group.state != ThreadState::running &&
                     reaches_program(shown, group.paths[0].sources[0].stack);
    ranked.emplace_back(
        Rank{lasts && is_held(group.state), lasts && group.on_lock, group.samples, own, -first},
        &group);
  }
  std::ranges::stable_sort(ranked, std::greater(), &std::pair<Rank, StackGroup*>::first);
  std::vector<StackGroup> sorted;
  sorted.reserve(groups.size());
  for (const auto& [rank, group] : ranked) sorted.push_back(std::move(*group));
  groups = std::move(sorted);
}

struct GrowingGroup {
  SampleTally tally;
  std::map<std::vector<uint32_t>, StackGroup::Path> paths;
};

}  // namespace

bool is_held(ThreadState state) {
  return state != ThreadState::running && state != ThreadState::sleeping &&
         state != ThreadState::unknown;
}

// A view only drops runs, so the rest are still in their order.
const Run& next_original(std::vector<Run>::const_iterator& next, const Run& kept) {
  while (next->start != kept.start || next->state != kept.state) ++next;
  return *next++;
}

TextSpan state_words(const StackGroup& group) {
  if (!is_held(group.state)) {
    if (group.named_state.empty()) return {group.wait, Ink::cool};
    return {fmt::format("{}{}in state {}", group.wait, group.wait.empty() ? "" : ", ",
                        group.named_state),
            Ink::cool};
  }
  std::string text(describe(group.state));
  if (group.state == ThreadState::uninterruptible) text += " (D state)";
  if (!group.syscall.empty()) text += " in " + group.syscall;
  if (!group.wchan.empty()) text += ", wchan " + group.wchan;
  if (!group.wait.empty() && group.wait != "in " + group.syscall) text += ", waiting " + group.wait;
  return {text, Ink::alarm};
}

std::string time_share_words(const Profile& whole, const Profile& shown, const StackGroup& group) {
  uint64_t lived = 0;
  for (const Thread* thread : group.threads) {
    lived += whole.threads[thread - shown.threads.data()].samples();
  }
  const double share = 100 * (static_cast<double>(group.samples) /
                              static_cast<double>(std::max<uint64_t>(lived, 1)));
  if (share >= 99.5) return "";
  return fmt::format("{}{:.{}f}% of the time", state_words(group).text.empty() ? "" : ", ", share,
                     share < 1 ? 1 : 0);
}

std::vector<StackGroup> group_stacks(const Profile& whole, const Profile& shown, const View& view,
                                     const Labeller& labeller) {
  Waits waits(whole);
  std::map<std::pair<std::vector<uint32_t>, SampleKind>, GrowingGroup> growing;
  // Each table is emptied as the next one fills.
  for (auto tallies = tally_samples(whole, shown, view, waits); !tallies.empty();
       tallies.erase(tallies.begin())) {
    const auto& [kind, tally] = *tallies.begin();
    StackGroup::Path::Source source{kind.stack};
    if (shows_kernel_anyway(kind.state) && !view.kernel) source.kernel_from = kind.unviewed;
    const std::vector<uint32_t> key = outline_from(whole, shown, labeller, source).key();
    const bool by_leaf = view.reverse && key.size() > 1;
    GrowingGroup& group =
        growing[{by_leaf ? std::vector<uint32_t>{UINT32_MAX, key[1]} : key,
                 {{}, {}, kind.state, kind.thread, kind.syscall, kind.wchan, kind.named_state}}];
    group.tally.samples += tally.samples;
    group.tally.threads.insert(group.tally.threads.end(), tally.threads.begin(),
                               tally.threads.end());
    for (const auto& [wait, samples] : tally.waits) group.tally.waits[wait] += samples;
    StackGroup::Path& path = group.paths[by_leaf ? key : std::vector<uint32_t>()];
    path.sources.push_back(source);
    path.samples += tally.samples;
  }

  std::vector<StackGroup> groups;
  groups.reserve(growing.size());
  for (; !growing.empty(); growing.erase(growing.begin())) {
    auto& [key, grown] = *growing.begin();
    ThreadList& threads = grown.tally.threads;
    std::ranges::sort(threads);
    threads.erase(std::unique(threads.begin(), threads.end()), threads.end());
    StackGroup& group =
        groups.emplace_back(StackGroup{.state = key.second.state,
                                       .samples = grown.tally.samples,
                                       .threads = std::move(threads),
                                       .wait = wait_words(grown.tally.waits),
                                       .named_state = std::string(key.second.named_state),
                                       .syscall = std::string(key.second.syscall),
                                       .wchan = std::string(key.second.wchan)});
    group.on_lock = std::ranges::any_of(
        grown.tally.waits, [](const auto& entry) { return entry.first->kind == WaitKind::lock; });
    group.idles = std::ranges::all_of(grown.tally.waits, [](const auto& entry) {
      using enum WaitKind;
      const WaitKind kind = entry.first->kind;
      return kind == condition || kind == events || kind == connection || kind == timer ||
             kind == signal;
    });
    for (auto& entry : grown.paths) group.paths.push_back(std::move(entry.second));
  }
  sort_groups(whole, shown, groups);
  return groups;
}

Outline outline_of(const Profile& whole, const Profile& shown, const Labeller& labeller,
                   const StackGroup::Path& path) {
  Outline outline = outline_from(whole, shown, labeller, path.sources[0]);
  for (size_t i = 1; i < path.sources.size(); ++i) {
    outline.cover(outline_from(whole, shown, labeller, path.sources[i]));
  }
  return outline;
}

}  // namespace hotstack
