#include "analyze/process_index.h"

#include <algorithm>

namespace hotstack {

ProcessIndex::ProcessIndex(const Profile& profile) : processes_(profile.processes) {
  for (uint32_t i = 0; i < processes_.size(); ++i) {
    by_id_[{processes_[i].host, processes_[i].pid}].push_back(i);
  }
}

std::optional<uint32_t> ProcessIndex::find(uint32_t beside, pid_t pid) const {
  const auto found = by_id_.find({processes_[beside].host, pid});
  if (found == by_id_.end()) return std::nullopt;
  const std::vector<uint32_t>& bearers = found->second;
  const auto next = std::ranges::upper_bound(bearers, beside);
  return next == bearers.begin() ? *next : *std::prev(next);
}

}  // namespace hotstack
