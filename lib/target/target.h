#pragma once

#include <sys/types.h>

#include <vector>

#include "os/proc/proc_dir.h"

namespace hotstack {

// A process chosen for profiling.
struct Target {
  pid_t pid;
  ProcDir dir;
  std::vector<pid_t> only_threads;  // in rising order; empty means all
};

// An id stands for no process, a kernel thread or a zombie.
class NothingToProfile : public Error {
 public:
  using Error::Error;
};

// Throws unless /proc shows our own pid namespace. In another's, an id read there would stand for
// a different process when given to ptrace.
void require_own_proc();

// The process that `id` names. A thread's id gives its process, limited to that thread. Throws if
// there is nothing to profile: no such process, a kernel thread, a zombie, hotstack itself, or a
// process that /proc hides. It never blocks.
Target open_target(pid_t id);

}  // namespace hotstack
