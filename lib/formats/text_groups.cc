#include "formats/text_groups.h"

#include <algorithm>
#include <set>
#include <tuple>

#include "analyze/waits.h"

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

  auto operator<=>(const SampleKind&) const = default;
};

struct SampleTally {
  uint64_t samples = 0;
  std::set<const Thread*> threads;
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
    auto original = whole.threads[i].runs.begin();
    for (const Run& run : thread.runs) {
      // A view only drops runs, so the rest are still in their order.
      while (original->start != run.start || original->state != run.state) ++original;
      SampleKind kind{run.stack, {}, run.state, view.by_thread ? &thread : nullptr};
      const KernelCall& call = shown.calls[run.call];
      if (run.state != ThreadState::running) kind.syscall = call.syscall;
      if (shows_kernel_anyway(run.state)) {
        kind.unviewed = original->stack;
        kind.wchan = call.wchan;
      }
      SampleTally& tally = tallies[kind];
      tally.samples += run.count;
      tally.threads.insert(&thread);
      tally.waits[&waits.of(whole.threads[i], *original++)] += run.count;
    }
  }
  return tallies;
}

std::vector<FrameId> frames_to_show(const Profile& whole, const Profile& shown, const View& view,
                                    const SampleKind& kind) {
  std::vector<FrameId> frames;
  if (shows_kernel_anyway(kind.state) && !view.kernel) {
    frames = whole.stacks.frames(kind.unviewed);
    std::erase_if(frames, [&](FrameId id) { return whole.frames[id].kind != FrameKind::kernel; });
  }
  const std::vector<FrameId> rest = shown.stacks.frames(kind.stack);
  frames.insert(frames.end(), rest.begin(), rest.end());
  return frames;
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

struct GrowingGroup {
  SampleTally tally;
  std::map<std::vector<uint32_t>, StackGroup::Path> paths;
};

}  // namespace

bool is_held(ThreadState state) {
  return state != ThreadState::running && state != ThreadState::sleeping &&
         state != ThreadState::unknown;
}

std::vector<StackGroup> group_stacks(const Profile& whole, const Profile& shown, const View& view,
                                     const Labeller& labeller) {
  Waits waits(whole);
  std::map<std::pair<std::vector<uint32_t>, SampleKind>, GrowingGroup> growing;
  for (auto& [kind, tally] : tally_samples(whole, shown, view, waits)) {
    Outline outline = outline_of(shown, labeller, frames_to_show(whole, shown, view, kind),
                                 shown.stacks.end(kind.stack));
    std::vector<uint32_t> key = outline.key();
    const bool by_leaf = view.reverse && !outline.rows.empty();
    GrowingGroup& group = growing[{by_leaf ? std::vector<uint32_t>{UINT32_MAX, key[1]} : key,
                                   {{}, {}, kind.state, kind.thread, kind.syscall, kind.wchan}}];
    group.tally.samples += tally.samples;
    group.tally.threads.merge(tally.threads);
    for (const auto& [wait, samples] : tally.waits) group.tally.waits[wait] += samples;
    StackGroup::Path& path = group.paths[std::move(key)];
    if (path.samples == 0) {
      path.outline = std::move(outline);
    } else {
      path.outline.cover(outline);
    }
    path.samples += tally.samples;
  }

  std::vector<StackGroup> groups;
  for (auto& [key, grown] : growing) {
    StackGroup& group = groups.emplace_back(
        StackGroup{.state = key.second.state,
                   .samples = grown.tally.samples,
                   .threads = {grown.tally.threads.begin(), grown.tally.threads.end()},
                   .wait = wait_words(grown.tally.waits),
                   .syscall = std::string(key.second.syscall),
                   .wchan = std::string(key.second.wchan)});
    for (auto& entry : grown.paths) group.paths.push_back(std::move(entry.second));
  }
  std::ranges::stable_sort(groups, [](const StackGroup& a, const StackGroup& b) {
    return std::tuple(is_held(a.state), a.samples, b.threads[0]) >
           std::tuple(is_held(b.state), b.samples, a.threads[0]);
  });
  return groups;
}

}  // namespace hotstack
