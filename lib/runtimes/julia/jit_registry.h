#pragma once

#include <map>
#include <memory>
#include <optional>
#include <string>

#include "runtimes/julia/jit_object.h"
#include "runtimes/julia/layout.h"

namespace hotstack::julia {

// The JIT's own index of the code that it has emitted, which Julia keeps for its backtraces. Code
// is entered before it runs and is never freed, so what has been found stays true. But the index
// may be changing while we read it, so a failure proves nothing until it repeats.
class JitRegistry {
 public:
  // `variable` points to the registry, once Julia has made it.
  JitRegistry(const Layout& layout, Address variable) : layout_(layout), variable_(variable) {}

  // These stay valid until the next `trim`. The first reads nothing.
  JitObject* known(Address address) const;
  JitObject* find(Address address, const TargetMemory& memory);
  // Forgets the objects if they have come to take too much memory.
  void trim();

  // The same code has failed a check time after time.
  bool damaged() const { return damaged_; }

 private:
  struct Entry;
  struct Search;

  Search search(Address address, const TargetMemory& memory) const;
  std::string image_of(Address object, const TargetMemory& memory) const;

  const Layout& layout_;
  Address variable_;
  std::map<Address, std::unique_ptr<JitObject>> objects_;  // by the end of their code
  size_t bytes_ = 0;
  std::map<Address, int> failures_;  // by the start of the code; null for the index itself
  bool damaged_ = false;
};

}  // namespace hotstack::julia
