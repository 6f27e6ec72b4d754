#pragma once

#include <vector>

#include "analyze/verdict/verdict.h"
#include "analyze/waits/graph.h"

namespace hotstack {

// The verdict on targets about which nothing was found.
Verdict judge_without_trouble(const std::vector<Suspect>& suspects, const WaitGraph& graph,
                              const std::optional<Verdict>& on_tasks);

}  // namespace hotstack
