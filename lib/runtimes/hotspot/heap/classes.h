#pragma once

#include <map>
#include <memory>
#include <string>
#include <string_view>
#include <unordered_map>

#include "runtimes/hotspot/vm.h"

namespace hotstack::hotspot {

struct JavaClass {
  Address address;
  std::string name;  // as the JVM writes it: java/util/Map$Entry
  std::shared_ptr<JavaClass> super;
  Evidence evidence;
  // The fields that it declares itself, once one has been asked for.
  using Offsets = std::map<std::string, uint64_t, std::less<>>;
  bool has_read_fields = false;
  Offsets fields;
  Offsets statics;  // in its java.lang.Class

  bool extends(std::string_view other) const {
    return name == other || (super && super->extends(other));
  }
  // Without its package: Map$Entry, int[].
  std::string short_name() const;
};

// The classes of the objects that have been read.
class Classes {
 public:
  explicit Classes(const Vm& vm) : vm_(vm) {}

  // Null unless there is a Klass at `address`.
  std::shared_ptr<JavaClass> at(Address address) { return at(address, 0); }
  // 0 if it has no such field. A superclass's counts before one of the same name that hides it.
  uint64_t offset_of(JavaClass& type, std::string_view field);
  uint64_t offset_of_own(JavaClass& type, std::string_view field);
  uint64_t offset_of_static(JavaClass& type, std::string_view field);

 private:
  std::shared_ptr<JavaClass> at(Address address, int depth);
  void read_fields(JavaClass& type) const;

  const Vm& vm_;
  std::unordered_map<uint64_t, std::shared_ptr<JavaClass>> known_;
};

}  // namespace hotstack::hotspot
