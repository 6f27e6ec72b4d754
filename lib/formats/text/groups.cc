#include "formats/text/groups.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <map>
#include <tuple>
#include <utility>

#include "analyze/stacks/own_frames.h"
#include "analyze/stacks/waits.h"

namespace hotstack {
namespace {

using WaitCounts = std::map<const Wait*, uint64_t>;

// All but the stack that sets a group apart.
struct Circumstances {
  ThreadState state{};
  const Thread* thread = nullptr;  // only under View::by_thread
  std::string_view syscall;
  std::string_view wchan;
  std::string_view named_state;

  bool operator==(const Circumstances&) const = default;
  size_t hash() const { return hash_of(state, thread, syscall, wchan, named_state); }
};

struct NumberPair {
  uint32_t first = 0;
  uint32_t second = 0;

  bool operator==(const NumberPair&) const = default;
  size_t hash() const { return hash_of(first, second); }
};
using PairNumbers = Interned<NumberPair, uint32_t>;

bool shows_kernel_anyway(ThreadState state) {
  return state == ThreadState::uninterruptible || state == ThreadState::frozen;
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

void describe_waits(const WaitCounts& waits, StackGroup& group) {
  using enum WaitKind;
  group.wait = wait_words(waits);
  for (const auto& [wait, samples] : waits) {
    const WaitKind kind = wait->kind;
    group.on_lock = group.on_lock || kind == lock;
    group.idles = group.idles && (kind == condition || kind == events || kind == connection ||
                                  kind == timer || kind == signal);
  }
}

// Of waits that last equally long, those of a runtime's own threads come last.
void sort_groups(const Profile& whole, const Profile& shown, std::vector<StackGroup>& groups) {
  std::vector<uint64_t> lived;
  lived.reserve(whole.threads.size());
  for (const Thread& thread : whole.threads) lived.push_back(thread.samples());
  std::vector<bool> own(shown.stacks.size());
  const auto stack_of = [](const StackGroup& group) { return group.paths[0].sources[0].stack; };
  for (const StackGroup& group : groups) {
    if (group.state != ThreadState::running)
      own[index_of(stack_of(group))] = reaches_program(shown, stack_of(group));
  }
  std::ranges::sort(groups, std::greater(), [&](const StackGroup& group) {
    const ptrdiff_t first = group.threads[0] - shown.threads.data();
    const bool lasts = group.samples * 10 >= lived[first];
    const size_t stack = index_of(stack_of(group));
    return std::tuple(lasts && is_held(group.state), lasts && group.on_lock, group.samples,
                      group.state != ThreadState::running && own[stack], -first, SIZE_MAX - stack);
  });
}

// A profile may have hundreds of thousands of stacks. So outlines, paths and groups are told apart
// by numbers, and only then are the groups made.
class Grouper {
 public:
  Grouper(const Profile& whole, const Profile& shown, const View& view, const Labeller& labeller)
      : whole_(whole), shown_(shown), view_(view), labeller_(labeller) {}

  std::vector<StackGroup> groups() {
    for_each_run([&](const Thread& thread, const Run& run, const Run& original) {
      const uint32_t kind = kind_of(thread, run, original);
      if (kind == kinds_.size()) kinds_.push_back(place(run, original, kind_numbers_[kind].second));
    });
    keys_ = {};
    std::vector<StackGroup> groups = empty_groups();
    Waits waits(whole_);
    std::map<uint32_t, WaitCounts> waits_of_groups;
    for_each_run([&](const Thread& thread, const Run& run, const Run& original) {
      const Kind& kind = kinds_[kind_of(thread, run, original)];
      StackGroup& group = groups[kind.group];
      group.samples += run.count;
      group.paths[kind.path].samples += run.count;
      if (group.threads.empty() || group.threads.back() != &thread)
        group.threads.push_back(&thread);
      const Wait& wait = waits.of(whole_.threads[&thread - shown_.threads.data()], original);
      if (!wait.what.empty()) waits_of_groups[kind.group][&wait] += run.count;
    });
    for (const auto& [group, counts] : waits_of_groups) describe_waits(counts, groups[group]);
    return groups;
  }

 private:
  // Of the samples that have one stack in the same circumstances.
  struct Kind {
    StackGroup::Path::Source source;
    uint32_t group = 0;
    uint32_t path = 0;  // first a number in `paths_`, and then an index in the group
  };

  template <class Visit>
  void for_each_run(const Visit& visit) const {
    for (size_t i = 0; i < shown_.threads.size(); ++i) {
      auto next = whole_.threads[i].runs.begin();
      for (const Run& run : shown_.threads[i].runs) {
        const Run& original = next_original(next, run);
        if (view_.state != StateFilter::waiting || is_waiting(run.state))
          visit(shown_.threads[i], run, original);
      }
    }
  }

  uint32_t kind_of(const Thread& thread, const Run& run, const Run& original) {
    const KernelCall& call = shown_.calls[run.call];
    Circumstances found{run.state, view_.by_thread ? &thread : nullptr};
    if (run.state != ThreadState::running) found.syscall = call.syscall;
    if (run.note != NoteId::none) found.named_state = shown_.notes[run.note].state;
    if (shows_kernel_anyway(run.state)) found.wchan = call.wchan;
    const StackId stack = shows_kernel_anyway(run.state) ? original.stack : run.stack;
    return kind_numbers_.intern({static_cast<uint32_t>(stack), circumstances_.intern(found)});
  }

  // Root first, so that keys share what their stacks share.
  uint32_t number_of(std::span<const uint32_t> key) {
    uint32_t number = UINT32_MAX;
    for (size_t i = key.size(); i-- > 0;) number = keys_.intern({key[i], number});
    return number;
  }

  Kind place(const Run& run, const Run& original, uint32_t circumstances) {
    Kind kind{{run.stack}};
    if (shows_kernel_anyway(run.state) && !view_.kernel) kind.source.kernel_from = original.stack;
    const std::vector<uint32_t> key = outline_from(whole_, shown_, labeller_, kind.source).key();
    const uint32_t outline = number_of(key);
    const bool by_leaf = view_.reverse && key.size() > 1;
    kind.group = groups_.intern(
        {by_leaf ? number_of(std::array{UINT32_MAX, key[1]}) : outline, circumstances});
    kind.path = paths_.intern({outline, kind.group});
    return kind;
  }

  std::vector<StackGroup> empty_groups() {
    std::vector<StackGroup> groups;
    groups.reserve(groups_.size());
    for (const NumberPair& group : groups_) {
      const Circumstances& found = circumstances_[group.second];
      groups.push_back({.state = found.state,
                        .named_state = found.named_state,
                        .syscall = found.syscall,
                        .wchan = found.wchan});
    }
    std::vector<uint32_t> index_in_group;
    for (const NumberPair& path : std::exchange(paths_, {})) {
      index_in_group.push_back(groups[path.second].paths.size());
      groups[path.second].paths.emplace_back();
    }
    for (Kind& kind : kinds_) {
      kind.path = index_in_group[kind.path];
      groups[kind.group].paths[kind.path].sources.push_back(kind.source);
    }
    groups_ = {};
    return groups;
  }

  const Profile& whole_;
  const Profile& shown_;
  const View& view_;
  const Labeller& labeller_;
  Interned<Circumstances, uint32_t> circumstances_;
  PairNumbers kind_numbers_;  // a stack and its circumstances
  PairNumbers keys_;          // a part of an outline's key, and the number of the rest
  PairNumbers groups_;        // a key and its circumstances
  PairNumbers paths_;         // a key and its group
  std::vector<Kind> kinds_;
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
  if (!group.syscall.empty()) text += fmt::format(" in {}", group.syscall);
  if (!group.wchan.empty()) text += fmt::format(", wchan {}", group.wchan);
  if (!group.wait.empty() && group.wait != fmt::format("in {}", group.syscall))
    text += ", waiting " + group.wait;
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
  std::vector<StackGroup> groups = Grouper(whole, shown, view, labeller).groups();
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
