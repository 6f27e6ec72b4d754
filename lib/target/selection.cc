#include "target/selection.h"

#include <algorithm>

namespace hotstack {

std::vector<Target> select_targets(const Selection& selection, std::vector<std::string>& warnings) {
  std::vector<Target> targets;
  std::vector<std::string> failures;
  for (const pid_t id : selection.pids) {
    try {
      Target target = open_target(id);
      const auto known = std::ranges::find(targets, target.pid, &Target::pid);
      if (known == targets.end()) {
        targets.push_back(std::move(target));
      } else if (target.only_threads.empty()) {
        known->only_threads.clear();
      } else if (auto& threads = known->only_threads; !threads.empty()) {
        const auto place = std::ranges::lower_bound(threads, id);
        if (place == threads.end() || *place != id) threads.insert(place, id);
      }
    } catch (const Error& error) {
      failures.emplace_back(error.what());
    }
  }
  if (targets.empty()) {
    std::string text;
    for (const std::string& failure : failures) text += (text.empty() ? "" : "\n") + failure;
    throw Error(text.empty() ? "no process is selected" : text);
  }
  warnings.insert(warnings.end(), failures.begin(), failures.end());
  return targets;
}

}  // namespace hotstack
