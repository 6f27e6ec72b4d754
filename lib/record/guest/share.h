#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "os/limits/headroom.h"
#include "record/options.h"
#include "target/target.h"

namespace hotstack {

// What hotstack may take of the limits that it shares with its targets, as after `docker exec`:
// half of what is left under each when it starts.
class Share {
 public:
  static constexpr uint64_t kAmpleMemory = 256 << 20;

  // Throws, with the way round it, if even the least does not fit. That includes our own limits.
  Share(const std::vector<Target>& targets, const RecordOptions& options);

  const SharedCgroups& cgroups() const { return cgroups_; }
  // For the front and the worker together; nothing if no limit is shared.
  std::optional<uint64_t> memory() const { return memory_; }
  // So little that the tens of megabytes which make stops cheaper would matter.
  bool is_tight() const { return memory_ && *memory_ < kAmpleMemory; }
  size_t most_stops() const { return most_stops_; }

  // For messages: `consequence`, the limit that it comes from, and what to do.
  std::string blame_memory(const std::string& consequence) const;
  std::string blame_tasks(const std::string& consequence) const;

 private:
  void claim_tasks(const RecordOptions& options);
  void claim_memory(const std::vector<Target>& targets);

  SharedCgroups cgroups_;
  std::string way_out_;
  std::optional<Headroom> memory_at_start_;
  std::optional<Headroom> tasks_at_start_;
  std::optional<uint64_t> memory_;
  size_t most_stops_ = SIZE_MAX;
};

// What a cgroup is charged for a process and cannot take back, the kernel's part included.
uint64_t memory_held_by(pid_t pid);
// The part of that which each open file of /proc has: its buffer, inode and name.
inline constexpr uint64_t kMemoryPerOpenFile = 6 << 10;

}  // namespace hotstack
