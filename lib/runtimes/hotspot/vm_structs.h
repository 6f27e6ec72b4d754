#pragma once

#include <cstdint>
#include <initializer_list>
#include <string>
#include <string_view>
#include <unordered_map>

#include "runtimes/runtime.h"

namespace hotstack::hotspot {

// The description of its own classes that libjvm exports for debuggers.
class VmStructs {
 public:
  // It is empty if the tables cannot be read, as before libjvm's initializers have run.
  VmStructs(const TargetMemory& memory, MappedModule& libjvm);

  // The first of the alternatives that the tables have, or else 0. For "Class::field" that is its
  // offset, or its address if it is static; for "Class", its size.
  uint64_t need(std::initializer_list<std::string_view> alternatives);
  // The same for what only some versions, or some builds, have.
  uint64_t find(std::initializer_list<std::string_view> alternatives) const;
  bool has(const std::string& name) const { return values_.contains(name); }
  // The first thing that `need` did not find.
  const std::string& lacking() const { return lacking_; }

 private:
  std::unordered_map<std::string, uint64_t> values_;
  std::string lacking_;
};

}  // namespace hotstack::hotspot
