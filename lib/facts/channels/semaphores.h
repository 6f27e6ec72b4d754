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

// The process that took it last, if there is a sign that it serves as a lock and not to count work:
// the kernel is to give it back for a process that ends, or that process has ended without.
std::optional<Peer> holder_of(const AwaitedSemaphore& semaphore, const ProcDir& process, pid_t tid);

}  // namespace hotstack
