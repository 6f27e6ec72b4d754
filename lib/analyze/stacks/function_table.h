#pragma once

#include <cstdint>
#include <functional>
#include <vector>

#include "profile/views/fold.h"

namespace hotstack {

struct FunctionRow {
  LabelId label{};
  uint64_t self = 0;   // samples in which it is the leaf
  uint64_t total = 0;  // samples in which it appears, however often
};

// The functions of the runs that `keep` accepts, by falling `self` and then `total`.
std::vector<FunctionRow> function_table(const Profile& profile, const Labeller& labeller,
                                        const std::function<bool(const Thread&, const Run&)>& keep);

}  // namespace hotstack
