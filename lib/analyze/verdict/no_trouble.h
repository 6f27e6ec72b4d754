#pragma once

#include <vector>

#include "analyze/findings/tasks.h"
#include "analyze/verdict/verdict.h"
#include "analyze/waits/graph.h"

namespace hotstack {

// The verdict on targets about which nothing was found.
Verdict judge_without_trouble(const std::vector<Suspect>& suspects, const WaitGraph& graph,
                              const std::optional<TaskVerdict>& on_tasks);

}  // namespace hotstack
