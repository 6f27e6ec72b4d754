#pragma once

#include "record/sampler/context.h"
#include "walk/stack_walk.h"

namespace hotstack {

// Passes on to the facts what one thread's snapshots tell besides their stacks.
class ThreadClues {
 public:
  ThreadClues(ProcessContext& process, pid_t tid) : process_(process), tid_(tid) {}

  // Walks the snapshot's stack, and looks for the locks whose holders are sought if that is due.
  StackWalk walk(const Snapshot& snapshot, CopyPlan& plan);
  // For a dump that is to have the values of variables. `asleep` is that of a sleeper's snapshot.
  void tell_values(const Snapshot& snapshot, const StackWalk& walk,
                   std::optional<Schedstat> asleep = std::nullopt);

 private:
  bool lacks_page(Address address);

  ProcessContext& process_;
  const pid_t tid_;
  uint32_t hunt_ = 0;  // the latest in which its stack was searched
  bool has_mentions_ = false;
  Address lacking_page_;  // for which `maps` was last read again
};

}  // namespace hotstack
