#pragma once

#include "runtimes/hotspot/jvm.h"
#include "unwind/code_map.h"

namespace hotstack::hotspot {

// The process's code with all of the code cache, which grows between two readings of `maps`. A true
// caller in its new part must not be passed over for a stale one in the old.
class WholeCode final : public CodeMap {
 public:
  WholeCode(Jvm& jvm, CodeMap& mapped) : jvm_(jvm), mapped_(mapped) {}

  bool is_code(Address address) override {
    return jvm_.code.contains(address) || mapped_.is_code(address);
  }
  bool is_generated(Address address) override {
    return jvm_.code.contains(address) || mapped_.is_generated(address);
  }
  std::string bytes_at(Address address, size_t size) override {
    return jvm_.code.contains(address) ? jvm_.vm.memory().bytes(address, size)
                                       : mapped_.bytes_at(address, size);
  }
  const UnwindRule* rule_at(Address address) override { return mapped_.rule_at(address); }
  std::optional<AddressRange> function_at(Address address) override {
    return mapped_.function_at(address);
  }
  std::optional<Address> entry_of(Address address) override { return mapped_.entry_of(address); }

 private:
  Jvm& jvm_;
  CodeMap& mapped_;
};

}  // namespace hotstack::hotspot
