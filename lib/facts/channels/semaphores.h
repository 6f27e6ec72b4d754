#pragma once

#include <optional>

#include "os/proc/proc_dir.h"
#include "profile/channel.h"

namespace hotstack {

// One of a System V set, which a thread wants to take.
struct AwaitedSemaphore {
  int set = 0;
  int number = 0;
  bool undone_at_exit = false;
};

// The process that used it last, if that tells something: it has ended, or the semaphore is taken
// as locks are, for the kernel to give it back at the taker's end.
std::optional<Peer> holder_of(const AwaitedSemaphore& semaphore, const ProcDir& process, pid_t tid);

}  // namespace hotstack
