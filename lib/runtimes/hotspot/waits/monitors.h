#pragma once

#include <functional>
#include <map>
#include <optional>

#include "runtimes/hotspot/jvm.h"
#include "runtimes/hotspot/virtual/stowed_locks.h"

namespace hotstack::hotspot {

// The ObjectMonitors of `synchronized`. An object gets one when a thread has to wait for it, and
// the monitor stays where it is while the object moves.
class Monitors {
 public:
  explicit Monitors(Jvm& jvm) : jvm_(jvm) {}

  Object object_of(Address monitor, Evidence& evidence);
  // Nothing if `thread` has the monitor by now.
  std::optional<RuntimeWait> wait_to_enter(Address thread, Address monitor, Evidence& evidence);
  // That of a virtual thread which has left its carrier to wait for a monitor.
  RuntimeWait wait_of_unmounted(const Object& thread, Evidence& evidence);

 private:
  using Test = std::function<bool(Address thread, Evidence& evidence)>;

  RuntimeWait wait_for(Address monitor, const Object& object);
  Address monitor_awaited_by(const Object& thread, Evidence& evidence);
  // The id of a virtual thread, or 0. Only for a monitor that no JavaThread has.
  uint64_t unmounted_owner_of(Address monitor, const Object& object, Evidence& evidence);
  // These give a JavaThread, or null.
  Address owner_of(Address monitor, const Object& object, Evidence& evidence);
  Address only_thread(Address monitor, const Test& owns, Evidence& evidence);

  bool has_on_stack(Address thread, Address lock, Evidence& evidence) const;
  bool has_on_lock_stack(Address thread, const Object& object, Evidence& evidence) const;

  Jvm& jvm_;
  StowedLocks stowed_{jvm_};
  std::map<Address, Address> last_owners_;  // so that not each waiter searches all threads
};

}  // namespace hotstack::hotspot
