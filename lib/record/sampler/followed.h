#pragma once

#include <map>
#include <memory>
#include <set>

#include "record/sampler/sampled_process.h"

namespace hotstack {

// The processes that the targets wait for. They are sampled as under --no-stop, and nothing that
// goes wrong with them is the user's concern.
class FollowedProcesses {
 public:
  explicit FollowedProcesses(const SamplerContext& targets);

  // Samples it from now on, and for a while after the last such call. True if it is new.
  bool follow(pid_t pid);
  void leave(pid_t pid);
  void clear() { entries_.clear(); }
  // Calls `act` for each, with warnings turned off.
  void for_each(const std::function<void(SampledProcess&)>& act);
  // Between ticks.
  void drop_the_idle();

 private:
  struct Entry {
    std::unique_ptr<SampledProcess> process;
    Instant wanted_until;
  };

  RecordOptions options_;
  Stopper stopper_;
  const SamplerContext all_;
  std::optional<std::set<pid_t>> own_line_;  // hotstack and its ancestors
  std::map<pid_t, Entry> entries_;
};

}  // namespace hotstack
