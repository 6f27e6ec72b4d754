#include "facts/mutexes.h"

#include "arch/byte_reader.h"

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

// glibc's pthread_rwlock_t. Writers queue on `writers`; one of them, and readers, wait on `phase`.
struct ReadWriteWords {
  uint32_t state;  // the count of readers, above three flags
  uint32_t waiting_writers;
  uint32_t phase;
  uint32_t writers;
  uint64_t padding;
  int32_t owner;
  uint32_t shared;
};

std::optional<MutexWait> read_write_lock(ProcessAccess& process, pid_t tid,
                                         const KernelCall& call) {
  constexpr uint32_t kWriting = 1;
  constexpr uint32_t kWriterIsIn = 2;
  const uint64_t word = call.arguments[0];
  const auto expected = static_cast<uint32_t>(call.arguments[2]);
  if ((call.arguments[1] & FUTEX_CMD_MASK) != FUTEX_WAIT_BITSET) return std::nullopt;
  const uint32_t offset = word % 8 != 0  ? offsetof(ReadWriteWords, writers)
                          : expected > 3 ? offsetof(ReadWriteWords, state)
                                         : offsetof(ReadWriteWords, phase);
  ReadWriteWords lock{};
  process.read_bytes(tid, {{word - offset}, {word - offset + sizeof lock}})
      .copy(reinterpret_cast<char*>(&lock), sizeof lock);
  const bool writing = (lock.state & kWriting) != 0;
  const uint32_t readers = writing ? 0 : lock.state >> 3;
  const bool consistent =
      (lock.state & kWriterIsIn) != 0 && lock.phase <= 3 && (lock.phase & 1) == writing &&
      (lock.writers == 1 || lock.writers == 3) && lock.padding == 0 && lock.shared <= 1 &&
      (writing ? lock.owner > 0 && lock.owner <= kHighestTid : lock.owner == 0 && readers > 0);
  if (!consistent) return std::nullopt;
  return MutexWait{.owner = lock.owner, .readers = readers, .offset = offset};
}

// The lock of a FILE has the address of its owner's `struct pthread`, which has a pointer into
// itself: to its start, or on aarch64 to its first thread-specific values.
std::optional<pid_t> stream_owner(ProcessAccess& process, pid_t tid, uint64_t address) {
  const auto word_at = [&](uint64_t place) {
    return ByteReader(process.read_bytes(tid, {{place}, {place + sizeof(uint64_t)}})).u64();
  };
  constexpr uint64_t kOwnPointer = by_machine(0, 0x310);
  constexpr uint64_t kPointedTo = by_machine(0, 0x110);
  // Newer versions count from 0.
  const uint64_t depth = word_at(address) >> 32;
  const uint64_t thread = word_at(address + sizeof(uint64_t));
  if (depth > UINT16_MAX || thread == 0 || word_at(thread + kOwnPointer) != thread + kPointedTo) {
    return std::nullopt;
  }
  const auto owner = static_cast<pid_t>(word_at(thread + kGlibcThreadIdOffset));
  return owner > 0 && owner <= kHighestTid ? std::optional(owner) : std::nullopt;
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
  // That is how glibc waits for a read-write lock: for a writer, or behind one that waits.
  if ((call.arguments[1] & FUTEX_CLOCK_REALTIME) != 0 &&
      (expected == 3 || (expected > 8 && expected < 1024 && (expected & 7) == 6))) {
    return true;
  }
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

std::optional<MutexWait> read_lock(ProcessAccess& process, pid_t tid, const KernelCall& call) {
  const uint64_t address = call.arguments[0];
  std::optional<MutexWait> wait = read_write_lock(process, tid, call);
  if (!wait) {
    auto owner = mutex_owner(address, process.read_bytes(tid, mutex_range(address)));
    if (!owner && call.arguments[1] == FUTEX_WAIT_PRIVATE)
      owner = stream_owner(process, tid, address);
    if (!owner) return std::nullopt;
    wait = {.owner = *owner};
  }
  wait->tid = tid;
  wait->mutex = address;
  wait->timed = call.arguments[3] != 0;
  return wait;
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
    std::optional<MutexWait> wait =
        waiting ? read_lock(process, tid, waiter.seen.call) : std::nullopt;
    // The sampler tells of a thread again when it has woken.
    if (!wait || (waiter.schedstat && waiter.schedstat != schedstat)) {
      const auto again = std::ranges::find(fresh, tid, &SeenWait::tid);
      if (!wait || again == fresh.end()) {
        over.push_back(tid);
        continue;
      }
      waiter = {*again};
    }
    const bool lasted = waiter.schedstat && waiter.owner == wait->owner;
    waiter.schedstat = schedstat;
    waiter.owner = wait->owner;
    unsettled_ |= !lasted;
    wait->since = waiter.seen.time;
    if (lasted && (wait->readers > 0 || place_owner(process, waiter, *wait)))
      waits.push_back(*wait);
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
