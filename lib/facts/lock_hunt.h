#pragma once

#include <map>
#include <span>
#include <vector>

#include "facts/mutexes.h"

namespace hotstack {

// Whether `call` may wait, with no timeout, for a lock that records no owner: malloc's, a static's
// guard, pthread_once, or one of Rust's or musl's.
bool may_wait_for_plain_lock(const KernelCall& call);

// Follows the threads of one process that wait for locks which do not say who holds them.
class LockHunt {
 public:
  // The addresses of a few such locks, for which a thread has waited since `before`. `owned` are
  // the waits for locks that tell of themselves.
  std::vector<uint64_t> find(const ProcDir& process, std::span<const SeenWait> fresh,
                             const MutexFinder& mutexes, std::span<const MutexWait> owned,
                             Nanos before);

 private:
  std::map<pid_t, SeenWait> waiters_;
};

}  // namespace hotstack
