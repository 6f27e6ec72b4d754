#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "os/proc/cgroup.h"

namespace hotstack {

// What is left under a limit of a cgroup.
struct Headroom {
  uint64_t left = 0;
  uint64_t most = 0;
  std::string cgroup;
  std::string setting;  // the file that holds the limit
};

// The cgroups, ours and those above it, whose limits we share with some other process.
class SharedCgroups {
 public:
  using Memberships = std::vector<CgroupMembership>;

  // `others` is called only if there are limits.
  SharedCgroups(const Memberships& own, const std::function<std::vector<Memberships>()>& others,
                const std::vector<CgroupMount>& mounts = cgroup_mounts());

  // Of the tightest limit, as it is now. Memory that the kernel can take back counts as left.
  std::optional<Headroom> memory() const;
  std::optional<Headroom> tasks() const;

 private:
  std::vector<CgroupPlace> memory_;
  std::vector<CgroupPlace> tasks_;
};

}  // namespace hotstack
