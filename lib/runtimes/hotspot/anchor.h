#pragma once

#include <optional>
#include <vector>

#include "runtimes/hotspot/jvm.h"

namespace hotstack::hotspot {

// When Java code calls native code, the JVM notes the last Java frame in an anchor. The thread
// holds the latest, and each call back into Java saves the one before on the stack.
class Anchors {
 public:
  static constexpr uint64_t kSize = 3 * kWordSize;

  void clear() { frames_.clear(); }
  // Adds the anchor at `address`, if the snapshot holds it and it is set.
  void add(Jvm& jvm, Address address, const CopiedMemory& memory);
  // The nearest anchored frame at `sp` or above.
  const RawFrame* from(Address sp) const;

 private:
  std::vector<RawFrame> frames_;
};

}  // namespace hotstack::hotspot
