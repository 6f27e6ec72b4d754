#pragma once

#include <cstdint>
#include <vector>

#include "runtimes/hotspot/vm.h"

namespace hotstack::hotspot {

// What was known before a snapshot and is unchanged after it was true at it. What is read only
// afterwards may have taken the place of something that was on the stack. But a class or code is
// freed only by a collection or a sweep that began after it left the stack, and the JVM counts
// those.
class Reclamation {
 public:
  // `sweeps` is the address of NMethodSweeper::_traversals. It is null from version 21, where only
  // collections free code, and for a stripped libjvm.
  Reclamation(const Vm& vm, Address sweeps);

  // Adds the counters to what a snapshot copies.
  void prepare(CopyPlan& plan);
  bool may_have_begun_since(const Snapshot& snapshot);
  // A perf event copies no counters, so it goes by the time at which they were seen to change.
  void read_counters();

 private:
  struct Counter {
    Address address;
    uint32_t value = 0;
    Instant since;
  };

  void find_heap();

  const Vm& vm_;
  bool found_heap_ = false;
  std::vector<Counter> counters_;
};

}  // namespace hotstack::hotspot
