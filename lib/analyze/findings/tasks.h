#pragma once

#include <optional>

#include "analyze/findings/detectors.h"
#include "analyze/verdict/verdict.h"

namespace hotstack {

struct TaskVerdict {
  Verdict verdict;
  bool has_work = false;  // so the process is not idle, whatever its threads do
  std::string callers;    // a sentence on the tasks that wait for a peer's answer; may be empty
};

// Judges tasks as the other detectors do threads, and adds to their findings. If the tasks are in
// no trouble, it returns what they do instead; nothing if there are none.
std::optional<TaskVerdict> judge_tasks(const Profile& profile, Findings& findings);

}  // namespace hotstack
