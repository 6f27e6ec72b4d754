#pragma once

#include <optional>
#include <string>
#include <vector>

#include "facts/setup_reader.h"
#include "os/proc/cgroup.h"
#include "os/proc/proc_dir.h"
#include "profile/process_facts.h"

namespace hotstack {

// The limits that the cgroups of `memberships`, and those above them, set on memory, threads and
// CPU.
struct CgroupLimits {
  std::vector<Limit> limits;
  std::string cpu_stat;  // the path of the file that counts the throttling under the tightest quota
};
CgroupLimits read_cgroup_limits(const std::vector<CgroupMembership>& memberships,
                                const std::vector<CgroupMount>& mounts = cgroup_mounts());

// Reads what one process uses, and what it may use.
class ResourceMeter {
 public:
  // Adds a reading of usage to `facts`, and with `with_limits` the limits. `thread` is the folder
  // of the process, through a live thread. The texts that were read go to `fresh`.
  void read(const ProcDir& thread, Nanos now, bool with_limits, ProcessFacts& facts,
            FreshReadings& fresh);

 private:
  std::string cpu_stat_;
  std::optional<uint64_t> open_files_;
};

}  // namespace hotstack
