#pragma once

#include <string>
#include <unordered_map>

#include "runtimes/hotspot/vm.h"

namespace hotstack::hotspot {

// The JVM's -XX options. It settles them before it makes its heap.
class Flags {
 public:
  explicit Flags(const Vm& vm) : vm_(vm) {}

  // False, or 0, for one that this JVM lacks.
  bool is_on(const std::string& name) { return vm_.memory().read<uint8_t>(address_of(name)) == 1; }
  uint64_t size(const std::string& name) { return vm_.memory().pointer(address_of(name)).value; }

 private:
  Address address_of(const std::string& name);
  void read_table();

  const Vm& vm_;
  bool read_ = false;
  std::unordered_map<std::string, Address> values_;
};

}  // namespace hotstack::hotspot
