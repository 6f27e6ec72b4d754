#include "profile/fold.h"

#include <algorithm>
#include <map>

namespace hotstack {

Labeller::Labeller(const Profile& profile, const View& view) : profile_(profile) {
  of_frame_.reserve(profile.frames.size());
  for (const Frame& frame : profile.frames) of_frame_.push_back(intern(frame_label(frame, view)));
}

std::vector<LabelId> Labeller::labels(StackId stack) {
  std::vector<LabelId> path;
  for (const FrameId frame : profile_.stacks.frames(stack)) path.push_back(label(frame));
  const StackEnd end = profile_.stacks.end(stack);
  if (path.empty()) {
    const bool kernel = end == StackEnd::kernel_only || end == StackEnd::in_kernel;
    path.push_back(intern(kernel ? "[kernel]" : "[no stack]"));
  }
  if (!is_complete(end)) path.push_back(intern("[truncated]"));
  std::ranges::reverse(path);
  return path;
}

std::vector<FoldedStack> fold(const Profile& profile, const View& view, Labeller& labeller) {
  std::map<std::pair<const Thread*, StackId>, uint64_t> counts;
  for (const Thread& thread : profile.threads) {
    for (const Run& run : thread.runs) {
      counts[{view.by_thread ? &thread : nullptr, run.stack}] += run.count;
    }
  }
  std::map<std::vector<LabelId>, uint64_t> merged;
  for (const auto& [key, count] : counts) {
    std::vector<LabelId> labels = labeller.labels(key.second);
    if (view.reverse) std::ranges::reverse(labels);
    if (key.first != nullptr) {
      labels.insert(labels.begin(), labeller.intern(thread_label(*key.first)));
    }
    merged[std::move(labels)] += count;
  }

  std::vector<FoldedStack> stacks;
  stacks.reserve(merged.size());
  while (!merged.empty()) {
    auto entry = merged.extract(merged.begin());
    stacks.push_back({std::move(entry.key()), entry.mapped()});
  }
  const auto before = [&](LabelId a, LabelId b) {
    return a != b && labeller.text(a) < labeller.text(b);
  };
  std::ranges::sort(stacks, [&](const FoldedStack& a, const FoldedStack& b) {
    return std::ranges::lexicographical_compare(a.labels, b.labels, before);
  });
  return stacks;
}

}  // namespace hotstack
