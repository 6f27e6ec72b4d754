#pragma once

#include <optional>

#include "runtimes/hotspot/jvm.h"

namespace hotstack::hotspot {

// For a collection and the like, the JVM halts each Java thread at its next poll, and does nothing
// until the last has got there. Compiled loops may have no poll.
class Safepoints {
 public:
  // Of SafepointSynchronize::_state and _safepoint_counter; null for a stripped libjvm.
  Safepoints(Jvm& jvm, Address state, Address counter)
      : jvm_(jvm), state_(state), counter_(counter) {}

  // Whether the thread still runs Java code, long after the JVM began to halt them all.
  bool is_held_up_by(pid_t tid);

 private:
  Jvm& jvm_;
  const Address state_;
  const Address counter_;
  std::optional<uint32_t> pending_;  // the number of the one that was last seen to be under way
  Instant pending_since_;
};

}  // namespace hotstack::hotspot
