#include "profile/views/fold.h"

#include <algorithm>
#include <unordered_map>

namespace hotstack {
namespace {

// `labels` is the size of the folded stack.
GuessedPlaces guessed_places(const Profile& profile, const View& view, StackId stack,
                             size_t labels) {
  GuessedPlaces places;
  size_t from_leaf = 0;
  for (const FrameId frame : profile.stacks.frames(stack)) {
    if (profile.frames[frame].guessed) {
      places.push_back(view.reverse ? from_leaf + (view.by_thread ? 1 : 0)
                                    : labels - 1 - from_leaf);
    }
    ++from_leaf;
  }
  std::ranges::sort(places);
  return places;
}

}  // namespace

void add_guesses(GuessedPlaces& places, const GuessedPlaces& more) {
  GuessedPlaces both;
  std::ranges::set_union(places, more, std::back_inserter(both));
  places = std::move(both);
}

std::string_view label_of_empty_stack(StackEnd end) {
  return end == StackEnd::kernel_only || end == StackEnd::in_kernel ? "[kernel]" : kNoStackLabel;
}

Labeller::Labeller(const Profile& profile, const View& view) : profile_(profile) {
  of_frame_.reserve(profile.frames.size());
  for (const Frame& frame : profile.frames) of_frame_.push_back(intern(frame_label(frame, view)));
}

std::vector<LabelId> Labeller::labels(StackId stack) {
  const std::vector<FrameId> frames = profile_.stacks.frames(stack);
  std::vector<LabelId> path;
  path.reserve(frames.size() + 2);
  for (const FrameId frame : frames) path.push_back(label(frame));
  const StackEnd end = profile_.stacks.end(stack);
  if (path.empty()) path.push_back(intern(std::string(label_of_empty_stack(end))));
  if (!is_complete(end)) path.push_back(intern(std::string(kTruncatedLabel)));
  std::ranges::reverse(path);
  return path;
}

std::vector<FoldedStack> fold(const Profile& profile, const View& view, Labeller& labeller) {
  std::vector<FoldedStack> stacks;
  stacks.reserve(profile.stacks.size());
  std::unordered_map<StackId, size_t> places;
  for (const Thread& thread : profile.threads) {
    if (view.by_thread) places = {};
    for (const Run& run : thread.runs) {
      const auto [place, added] = places.try_emplace(run.stack, stacks.size());
      if (added) {
        std::vector<LabelId> labels = labeller.labels(run.stack);
        if (view.reverse) std::ranges::reverse(labels);
        if (view.by_thread) {
          labels.insert(labels.begin(), labeller.intern(thread_label(thread)));
        }
        GuessedPlaces guessed = guessed_places(profile, view, run.stack, labels.size());
        stacks.push_back({.labels = std::move(labels), .guessed = std::move(guessed)});
      }
      stacks[place->second].count += run.count;
      if (is_waiting(run.state)) stacks[place->second].waiting += run.count;
    }
  }
  std::ranges::sort(stacks, [&](const FoldedStack& a, const FoldedStack& b) {
    const auto [left, right] = std::ranges::mismatch(a.labels, b.labels);
    return right != b.labels.end() &&
           (left == a.labels.end() || labeller.text(*left) < labeller.text(*right));
  });
  const auto absorb = [](FoldedStack& first, const FoldedStack& next) {
    if (first.labels != next.labels) return false;
    first.count += next.count;
    first.waiting += next.waiting;
    add_guesses(first.guessed, next.guessed);
    return true;
  };
  size_t kept = 0;
  for (FoldedStack& stack : stacks) {
    if (kept == 0 || !absorb(stacks[kept - 1], stack)) std::swap(stacks[kept++], stack);
  }
  stacks.resize(kept);
  return stacks;
}

}  // namespace hotstack
