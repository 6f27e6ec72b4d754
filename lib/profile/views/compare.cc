#include "profile/views/compare.h"

#include <algorithm>
#include <cmath>
#include <map>

namespace hotstack {

double Comparison::share(Counts counts, size_t side) const {
  return totals[side] == 0 ? 0 : static_cast<double>(counts[side]) / totals[side];
}

bool Comparison::within_noise(Counts counts) const {
  if (totals[0] == 0 || totals[1] == 0) return false;
  const double pooled = static_cast<double>(counts[0] + counts[1]) / (totals[0] + totals[1]);
  const double variance = pooled * (1 - pooled) * (1.0 / totals[0] + 1.0 / totals[1]);
  return std::abs(change(counts)) < 2 * std::sqrt(variance);
}

Comparison compare(const Profile& before, const Profile& after, const View& view) {
  Comparison comparison;
  std::map<std::vector<LabelId>, Comparison::Stack> matched;
  for (const size_t side : {0, 1}) {
    Profile shown = apply_view(side == 0 ? before : after, view);
    for (Thread& thread : shown.threads) thread.tid = 0;
    Labeller labeller(shown, view);
    std::vector<FoldedStack> stacks = fold(shown, view, labeller);
    std::vector<LabelId> common;
    common.reserve(labeller.size());
    for (uint32_t i = 0; i < labeller.size(); ++i) {
      common.push_back(comparison.labels.intern({labeller.text(LabelId{i})}));
    }
    for (FoldedStack& stack : stacks) {
      for (LabelId& label : stack.labels) label = common[index_of(label)];
      Comparison::Stack& both = matched[std::move(stack.labels)];
      both.counts[side] = stack.count;
      add_guesses(both.guessed, stack.guessed);
      comparison.totals[side] += stack.count;
    }
  }
  while (!matched.empty()) {
    auto entry = matched.extract(matched.begin());
    entry.mapped().labels = std::move(entry.key());
    comparison.stacks.push_back(std::move(entry.mapped()));
  }
  const auto precedes = [&](LabelId a, LabelId b) {
    return a != b && comparison.labels[a].text < comparison.labels[b].text;
  };
  std::ranges::sort(comparison.stacks, [&](const auto& a, const auto& b) {
    return std::ranges::lexicographical_compare(a.labels, b.labels, precedes);
  });
  return comparison;
}

}  // namespace hotstack
