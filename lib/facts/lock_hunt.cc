#include "facts/lock_hunt.h"

#include <linux/futex.h>

#include <algorithm>

namespace hotstack {
namespace {

constexpr uint32_t kGuardWithWaiters = 0x10100;  // libstdc++'s
constexpr uint32_t kParkedThread = UINT32_MAX;   // Rust's

}  // namespace

// Conditions and semaphores sleep while their word is 0, or else by the real-time clock.
bool may_wait_for_plain_lock(const KernelCall& call) {
  const uint64_t operation = call.arguments[1];
  const auto expected = static_cast<uint32_t>(call.arguments[2]);
  if (call.syscall != "futex" || call.arguments[3] != 0) return false;
  if (operation == FUTEX_WAIT) return expected == kGuardWithWaiters;
  return (operation == FUTEX_WAIT_PRIVATE || operation == FUTEX_WAIT_BITSET_PRIVATE) &&
         expected != 0 && expected != kParkedThread;
}

std::vector<uint64_t> LockHunt::find(const ProcDir& process, std::span<const SeenWait> fresh,
                                     const MutexFinder& mutexes, std::span<const MutexWait> owned,
                                     Nanos before) {
  constexpr size_t kMostLocks = 8;
  for (const SeenWait& seen : fresh) {
    waiters_.erase(seen.tid);
    if (may_wait_for_plain_lock(seen.call)) waiters_[seen.tid] = seen;
  }
  std::vector<uint64_t> locks;
  const auto is_new = [&](uint64_t lock) {
    return locks.size() < kMostLocks && std::ranges::count(locks, lock) == 0;
  };
  for (const MutexWait& wait : owned) {
    const uint64_t lock = wait.mutex - wait.offset;
    if (wait.readers > 0 && is_new(lock)) locks.push_back(lock);
  }
  std::erase_if(waiters_, [&](const auto& entry) {
    const auto& [tid, seen] = entry;
    if (seen.time > before || mutexes.follows(tid) || !is_new(seen.call.arguments[0])) return false;
    const auto call = sleeping_call(process, tid);
    if (!call || call->arguments != seen.call.arguments) return true;
    locks.push_back(seen.call.arguments[0]);
    return false;
  });
  std::ranges::sort(locks);
  return locks;
}

}  // namespace hotstack
