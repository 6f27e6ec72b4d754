#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string_view>
#include <vector>

#include "profile/profile.h"

namespace hotstack {

// Finds the processes of a profile by their ids, which are unique only on one host and for a time.
class ProcessIndex {
 public:
  explicit ProcessIndex(const Profile& profile);

  // The process that `pid` means to the one at `beside`: the latest up to it, else the next.
  std::optional<uint32_t> find(uint32_t beside, pid_t pid) const;
  std::optional<uint32_t> parent_of(uint32_t process) const {
    return find(process, processes_[process].parent);
  }

 private:
  const std::vector<Process>& processes_;
  std::map<std::pair<std::string_view, pid_t>, std::vector<uint32_t>> by_id_;
};

}  // namespace hotstack
