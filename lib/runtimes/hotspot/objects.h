#pragma once

#include <optional>
#include <string>

#include "runtimes/hotspot/vm.h"

namespace hotstack::hotspot {

// Reads the few Java objects that are needed, while the collector may be moving them.
class Objects {
 public:
  explicit Objects(const Vm& vm) : vm_(vm) {}

  // The name in the java.lang.Thread of a JavaThread; "" if a check fails.
  std::string thread_name(Address java_thread, Evidence& evidence);

 private:
  struct Format {
    bool narrow_references = false;
    bool narrow_classes = false;
    bool compact_headers = false;
    bool colored_references = false;  // generational ZGC
    Address reference_base;
    uint32_t reference_shift = 0;
    Address class_base;
    uint32_t class_shift = 0;
    // Of Thread, and of String:
    uint64_t name = 0;
    uint64_t native_thread = 0;
    uint64_t value = 0;
    uint64_t coder = 0;
  };

  bool learn_format();
  void read_flags(Format& format) const;
  uint64_t field_offset(Address klass, std::string_view name) const;
  Address wide_reference(Address slot, Evidence& evidence) const;
  Address reference(Address slot, Evidence& evidence) const;
  bool is_a(Address object, std::string_view name, Evidence& evidence) const;
  std::string text_of(Address string, Evidence& evidence) const;

  const Vm& vm_;
  Format format_;
  Instant next_try_;
};

}  // namespace hotstack::hotspot
