#include "facts/mutexes.h"

#include <linux/futex.h>

#include <algorithm>
#include <cstddef>

namespace hotstack {
namespace {

constexpr uint32_t kContended = 2;
constexpr int32_t kHighestTid = 1 << 22;

// glibc's pthread_mutex_t on 64-bit machines, after the word in which musl keeps a mutex's type:
// both have the futex at `lock`.
struct MutexWords {
  uint32_t musl_type;
  uint32_t lock;
  uint32_t count;  // musl: the waiters
  int32_t owner;
  uint32_t users;
  uint32_t kind;
};

std::optional<pid_t> glibc_owner(const MutexWords& mutex) {
  constexpr uint32_t kRecursive = 1;
  constexpr uint32_t kOwnerInLock = 16 | 32;  // robust, or priority-inheriting
  constexpr uint32_t kKnownKinds = 3 | kOwnerInLock | 128 | 256 | 512;
  if (mutex.owner <= 0 || mutex.owner > kHighestTid || (mutex.kind & ~kKnownKinds) != 0 ||
      mutex.users == 0 || mutex.users > kHighestTid) {
    return std::nullopt;
  }
  const bool consistent = (mutex.kind & kOwnerInLock) != 0
                              ? (mutex.lock & FUTEX_TID_MASK) == static_cast<uint32_t>(mutex.owner)
                              : (mutex.lock == 1 || mutex.lock == kContended) &&
                                    (mutex.count > 0) == ((mutex.kind & 3) == kRecursive);
  return consistent ? std::optional(mutex.owner) : std::nullopt;
}

// musl records an owner in all but plain mutexes.
std::optional<pid_t> musl_owner(const MutexWords& mutex) {
  const auto owner = static_cast<pid_t>(mutex.lock & FUTEX_TID_MASK);
  constexpr uint32_t kInherits = 8;                        // the kernel then counts the waiters
  const uint32_t type = mutex.musl_type & ~uint32_t{128};  // whether it is shared
  const bool consistent = type > 0 && type < 16 && (type & 3) != 3 &&
                          (mutex.lock & FUTEX_WAITERS) != 0 &&
                          (mutex.count > 0 || (type & kInherits) != 0) && mutex.owner == 0 &&
                          owner > 0 && owner <= kHighestTid;
  return consistent ? std::optional(owner) : std::nullopt;
}

bool is_alive(const ProcDir& process, pid_t tid) {
  const auto status = process.thread_status(tid);
  return status ? !status->dead() : !status.error().gone();
}

}  // namespace

bool may_wait_for_mutex(const KernelCall& call) {
  if (call.syscall != "futex") return false;
  const uint64_t operation = call.arguments[1] & FUTEX_CMD_MASK;
  const auto expected = static_cast<uint32_t>(call.arguments[2]);
  constexpr uint64_t kTimedLockPi = 13;  // FUTEX_LOCK_PI2, from Linux 5.14
  if (operation == FUTEX_LOCK_PI || operation == kTimedLockPi) return true;
  if (operation != FUTEX_WAIT && operation != FUTEX_WAIT_BITSET) return false;
  return expected == kContended ||
         ((expected & FUTEX_WAITERS) != 0 && (expected & FUTEX_TID_MASK) <= kHighestTid);
}

AddressRange mutex_range(uint64_t address) {
  // The word before a page need not be mapped.
  const Address start{address - offsetof(MutexWords, lock)};
  return {address % kPageSize == 0 ? Address{address} : start, start + sizeof(MutexWords)};
}

std::optional<pid_t> mutex_owner(uint64_t address, std::string_view bytes) {
  if (bytes.size() != mutex_range(address).size()) return std::nullopt;
  MutexWords mutex{};
  bytes.copy(reinterpret_cast<char*>(&mutex) + sizeof mutex - bytes.size(), bytes.size());
  const auto owner = glibc_owner(mutex);
  return owner ? owner : musl_owner(mutex);
}

std::vector<MutexWait> MutexFinder::find(ProcessAccess& process, std::span<const SeenWait> fresh) {
  for (const SeenWait& seen : fresh) {
    if (!may_wait_for_mutex(seen.call)) continue;
    // The sampler may read a thread again that has not woken; `schedstat` tells.
    Waiter& waiter = waiters_[seen.tid];
    if (waiter.seen.call != seen.call) waiter = {seen};
  }
  listed_ = unsettled_ = false;
  const ProcDir& dir = process.dir();
  std::vector<MutexWait> waits;
  std::vector<pid_t> over;
  for (auto& [tid, waiter] : waiters_) {
    const auto& arguments = waiter.seen.call.arguments;
    const auto schedstat = parse_schedstat(dir.read(task_path(tid, "schedstat")).value_or(""));
    const auto call = sleeping_call(dir, tid);
    const bool waiting = schedstat && call && call->arguments == arguments;
    const std::string bytes = waiting ? process.read_bytes(tid, mutex_range(arguments[0])) : "";
    const pid_t owner = mutex_owner(arguments[0], bytes).value_or(0);
    // The sampler tells of a thread again when it has woken.
    if (owner == 0 || (waiter.schedstat && waiter.schedstat != schedstat)) {
      const auto again = std::ranges::find(fresh, tid, &SeenWait::tid);
      if (owner == 0 || again == fresh.end()) {
        over.push_back(tid);
        continue;
      }
      waiter = {*again};
    }
    const bool lasted = waiter.schedstat && waiter.owner == owner;
    waiter.schedstat = schedstat;
    waiter.owner = owner;
    unsettled_ |= !lasted;
    MutexWait wait{tid, arguments[0], waiter.seen.time, owner, false, arguments[3] != 0};
    if (lasted && place_owner(process, waiter, wait)) waits.push_back(wait);
  }
  for (const pid_t tid : over) waiters_.erase(tid);
  return waits;
}

// Gives the owner the id that it has for us, or marks it as gone. False if neither can be known.
bool MutexFinder::place_owner(const ProcessAccess& access, const Waiter& waiter, MutexWait& wait) {
  const ProcDir& process = access.dir();
  if (!in_namespace_) {
    const auto status = process.status();
    if (!status) return false;
    in_namespace_ = status->inner_id() != 0;
  }
  const auto owner = *in_namespace_ ? outer_id(process, waiter.owner) : waiter.owner;
  if (owner && is_alive(process, *owner)) {
    wait.owner = *owner;
    return true;
  }
  if ((waiter.seen.call.arguments[1] & FUTEX_PRIVATE_FLAG) == 0) {
    // A shared mutex may be held by another process.
    if (*in_namespace_) return false;
    const auto other = ProcDir::open(waiter.owner);
    if (other && is_alive(*other, waiter.owner)) return true;
  } else if (const auto stat = parse_stat(process.read("stat").value_or(""))) {
    // After a fork the main thread holds its mutexes under the id that it had in the parent.
    const auto main = waiters_.find(access.pid());
    const bool main_waits =
        main != waiters_.end() && main->second.seen.call.arguments[0] == wait.mutex;
    if (stat->forked_without_exec() && !main_waits) return false;
  }
  // An owner that unlocks and ends between our reads has woken the waiter.
  wait.owner_gone = true;
  return waiter.schedstat ==
         parse_schedstat(process.read(task_path(wait.tid, "schedstat")).value_or(""));
}

std::optional<pid_t> MutexFinder::outer_id(const ProcDir& process, pid_t inner) {
  if (!listed_) {
    std::map<pid_t, pid_t> ids;
    for (const pid_t tid : process.list_ids("task").value_or({})) {
      if (const auto known = inner_ids_.find(tid); known != inner_ids_.end()) {
        ids.insert(*known);
      } else if (const auto status = process.thread_status(tid)) {
        ids[tid] = status->inner_id();
      }
    }
    inner_ids_ = std::move(ids);
    listed_ = true;
  }
  const auto found = std::ranges::find(inner_ids_, inner, [](auto& entry) { return entry.second; });
  return found == inner_ids_.end() ? std::nullopt : std::optional(found->first);
}

}  // namespace hotstack
