#pragma once

#include <vector>

#include "runtimes/hotspot/virtual/containers.h"

namespace hotstack::hotspot {

// A lock that was taken without a struggle is noted only on its thread's lock stack, and a virtual
// thread takes that with it into the heap.
class StowedLocks {
 public:
  explicit StowedLocks(Jvm& jvm) : jvm_(jvm), containers_(jvm) {}

  // The id of the unmounted thread that has locked `object`, or 0.
  uint64_t owner_of(const Object& object, Evidence& evidence);

 private:
  struct Holder {
    Object thread;
    std::vector<uint64_t> locks;
  };

  std::vector<uint64_t> locks_of(const Object& thread, Evidence& evidence);

  Jvm& jvm_;
  Containers containers_;
  std::vector<Holder> holders_;
  Instant next_search_{};
};

}  // namespace hotstack::hotspot
