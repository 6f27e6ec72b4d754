#pragma once

#include <map>
#include <optional>
#include <vector>

#include "os/clock.h"
#include "profile/task.h"
#include "profile/thread.h"
#include "runtimes/python/frames.h"
#include "runtimes/python/objects.h"

namespace hotstack::python {

// Tells what a thread in a futex waits for: the GIL, or something of `threading` or `queue`.
class ThreadWaits {
 public:
  // `tid` is as the process knows it.
  std::optional<RuntimeWait> wait_of(Objects& objects, const StatesByThread& states, pid_t tid,
                                     const KernelCall& call);
  void forget(pid_t tid) { gil_switches_.erase(tid); }

 private:
  std::optional<RuntimeWait> wait_for_gil(Objects& objects, const StatesByThread& states,
                                          const State& waiter);
  RuntimeWait wait_for_lock(Objects& objects, const StatesByThread& states,
                            std::span<const Call> calls, Address lock);
  RuntimeWait wait_at_exit(Objects& objects, const StatesByThread& states, const State& waiter);
  std::vector<uint64_t> holder_of_plain_lock(Objects& objects, Address lock);
  // The one thread that is in a function that acquires the lock, and does not wait for it.
  std::vector<uint64_t> likely_taker(Objects& objects, const StatesByThread& states, Address lock);

  ImportedModule threading_{"threading"};
  std::map<pid_t, uint64_t> gil_switches_;  // the GIL's count when the thread was last asked about
  // Who was in a `with` of each lock at the latest search. It only tells whom to look at.
  std::multimap<Address, State> entered_;
  std::map<Address, std::vector<uint64_t>> takers_;  // as found since that search
  Instant next_search_{};
};

}  // namespace hotstack::python
