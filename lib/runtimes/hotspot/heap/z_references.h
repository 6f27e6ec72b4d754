#pragma once

#include <optional>

#include "runtimes/hotspot/vm.h"

namespace hotstack::hotspot {

// ZGC moves an object and leaves the references to it as they are, until the program loads them or
// the next collection comes by. Bits in a reference tell whether it may be stale, and a table for
// each emptied page tells where its objects went.
class ZReferences {
 public:
  ZReferences(const Vm& vm, bool generational);

  struct Target {
    Address address;
    bool current = true;  // if not, the object is on its way from there
  };
  Target resolve(uint64_t reference, Evidence& evidence) const;
  // Whether an object has come from `before` to `now`. A thread keeps its own references with no
  // such bits.
  bool has_moved(Address before, Address now) const;

 private:
  Target resolve_in_one_generation(uint64_t reference, Evidence& evidence) const;
  Target resolve_in_two_generations(uint64_t reference, Evidence& evidence) const;
  Address table_of_generation(Address variable) const;
  Address forwarding_of(Address table, Address object) const;
  Target forward(Address table, Address object) const;

  const Vm& vm_;
  const bool generational_;
  const Layout::Z& layout_;
  Address bad_mask_;  // where the JVM keeps it
  uint64_t offset_mask_ = 0;
  Address table_;  // of the only or the young generation; null if it was not found
  Address old_table_;
};

}  // namespace hotstack::hotspot
