#pragma once

#include <map>
#include <memory>
#include <span>
#include <vector>

#include "facts/objects.h"
#include "facts/seen_wait.h"
#include "profile/process_facts.h"

namespace hotstack {

// Whether a thread in `call` could be waiting for its child's exec.
bool may_wait_for_exec(const KernelCall& call);

// Follows the children of one process that have not called exec while the thread that forked them
// waits, and the process itself if it is such a child.
class ForkFinder {
 public:
  // `fresh` are the waits seen since the last reading.
  std::vector<PendingFork> find(const ProcessAccess& process, std::span<const SeenWait> fresh,
                                Nanos now);

 private:
  struct Pending {
    PendingFork fork;
    std::shared_ptr<ProcessAccess> parent;
    std::shared_ptr<ProcessAccess> child;
    Schedstat schedstat;  // of the parent's thread
  };

  void read_child(Pending& pending, Nanos now);
  void consider(pid_t parent, pid_t tid, Nanos since);
  void consider_own_parent(const ProcessAccess& process, Nanos now);

  std::map<pid_t, Pending> pending_;  // by the parent's thread
  ObjectFinder objects_;
  bool looked_ = false;
};

}  // namespace hotstack
