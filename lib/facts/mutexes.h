#pragma once

#include <map>
#include <optional>
#include <span>
#include <vector>

#include "facts/seen_wait.h"
#include "profile/process_facts.h"

namespace hotstack {

// Whether the arguments of `call` are those with which a C library waits for a mutex.
bool may_wait_for_mutex(const KernelCall& call);

// The memory that tells who holds the mutex at `address`.
AddressRange mutex_range(uint64_t address);

// The thread that holds the mutex, by the id that it has in its own pid namespace, given the
// `bytes` of its range. Nothing if the mutex is free, records no owner, or is no pthread mutex.
std::optional<pid_t> mutex_owner(uint64_t address, std::string_view bytes);

// What the lock that `call` sleeps on says of who has it; nothing if it does not say. Of the result
// only `tid`, `mutex`, `timed`, `offset` and either `owner`, as for `mutex_owner`, or `readers`
// are set.
std::optional<MutexWait> read_lock(ProcessAccess& process, pid_t tid, const KernelCall& call);

// Follows the threads of one process that wait for such locks.
class MutexFinder {
 public:
  // `fresh` are the waits seen since the last reading. Returns the waits that have lasted, without
  // a wake-up and under one owner, from the reading before to this one.
  std::vector<MutexWait> find(ProcessAccess& process, std::span<const SeenWait> fresh);
  // Whether a wait was seen by only the last reading, so that another is needed to confirm it.
  bool unsettled() const { return unsettled_; }
  bool follows(pid_t tid) const { return waiters_.contains(tid); }

 private:
  struct Waiter {
    SeenWait seen;
    std::optional<Schedstat> schedstat;  // at the last reading
    pid_t owner = 0;
  };

  bool place_owner(const ProcessAccess& access, const Waiter& waiter, MutexWait& wait);
  std::optional<pid_t> outer_id(const ProcDir& process, pid_t inner);

  std::map<pid_t, Waiter> waiters_;
  std::optional<bool> in_namespace_;
  std::map<pid_t, pid_t> inner_ids_;
  bool listed_ = false;  // whether inner_ids_ was brought up to date in this reading
  bool unsettled_ = false;
};

}  // namespace hotstack
