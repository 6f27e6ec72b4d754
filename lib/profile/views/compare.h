#pragma once

#include <array>
#include <cstdint>
#include <vector>

#include "profile/views/fold.h"

namespace hotstack {

// The stacks of two profiles, matched by the names of their frames.
struct Comparison {
  using Counts = std::array<uint64_t, 2>;  // before and after
  struct Stack {
    std::vector<LabelId> labels;  // as fold() gives them
    Counts counts{};
    GuessedPlaces guessed;  // in either profile
  };

  Interned<Label, LabelId> labels;
  std::vector<Stack> stacks;  // in the order of their labels' text
  Counts totals{};

  // What part of its profile a count is. Profiles differ in length, so only shares compare.
  double share(Counts counts, size_t side) const;
  double change(Counts counts) const { return share(counts, 1) - share(counts, 0); }
  // Whether the change is under two standard errors of sampling, so that chance could explain it.
  bool within_noise(Counts counts) const;
};

// Applies `view` to both. Threads are matched by name, as their ids differ from run to run.
Comparison compare(const Profile& before, const Profile& after, const View& view);

}  // namespace hotstack
