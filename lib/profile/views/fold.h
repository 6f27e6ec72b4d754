#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "profile/profile.h"
#include "profile/views/view.h"

namespace hotstack {

enum class LabelId : uint32_t {};

struct Label {
  std::string text;

  bool operator==(const Label&) const = default;
  size_t hash() const { return hash_of(text); }
};

// Begins a stack that did not reach its root.
inline constexpr std::string_view kTruncatedLabel = "[truncated]";
inline constexpr std::string_view kNoStackLabel = "[no stack]";
// Stands for a stack without frames.
std::string_view label_of_empty_stack(StackEnd end);

// Turns stacks into the labels that flame graphs and folded text show.
class Labeller {
 public:
  // `profile` has had `view` applied, and must outlive the labeller.
  Labeller(const Profile& profile, const View& view);

  // Root first, and never empty. A stack that did not reach its root begins with `[truncated]`.
  std::vector<LabelId> labels(StackId stack);
  LabelId label(FrameId frame) const { return of_frame_[index_of(frame)]; }
  LabelId intern(std::string text) { return labels_.intern({std::move(text)}); }
  const std::string& text(LabelId label) const { return labels_[label].text; }
  size_t size() const { return labels_.size(); }

 private:
  const Profile& profile_;
  Interned<Label, LabelId> labels_;
  std::vector<LabelId> of_frame_;
};

// The places in a stack's labels, rising, at which any of its samples has a guessed frame.
using GuessedPlaces = std::vector<uint32_t>;
void add_guesses(GuessedPlaces& places, const GuessedPlaces& more);

struct FoldedStack {
  std::vector<LabelId> labels;
  uint64_t count = 0;
  uint64_t waiting = 0;  // of those, the samples known not to be running
  GuessedPlaces guessed;
};

// Sums the samples of equal stacks, in the order of their labels' text. Each stack runs from the
// root, or from the leaf under `view.reverse`; under `view.by_thread` the thread is its root.
std::vector<FoldedStack> fold(const Profile& profile, const View& view, Labeller& labeller);

}  // namespace hotstack
