#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "runtimes/hotspot/heap/classes.h"
#include "runtimes/hotspot/heap/flags.h"
#include "runtimes/hotspot/heap/z_references.h"

namespace hotstack::hotspot {

inline constexpr std::string_view kThreadClass = "java/lang/Thread";

// An object in the Java heap, or none: null, or what failed a check.
struct Object {
  Address address;
  std::shared_ptr<JavaClass> type;
  // If not, this may be the copy that a collector left behind. Its class and its final fields are
  // most likely right, and all else may be out of date.
  bool current = false;
  // Its first bytes, which came with its class in one system call.
  std::string head = {};

  explicit operator bool() const { return type != nullptr; }
  bool is_a(std::string_view name) const { return type && type->extends(name); }
};

// Reads Java objects, while the collector may be moving them. A field of none is none, or 0.
class Objects {
 public:
  Objects(const Vm& vm, Flags& flags) : vm_(vm), flags_(flags), classes_(vm) {}

  // By a reference that the JVM keeps outside the heap, or by a pointer to such a reference.
  Object in_root(Address slot, Evidence& evidence);
  Object in_handle(Address handle, Evidence& evidence);

  Object field(const Object& object, std::string_view name, Evidence& evidence);
  // The one that its class declares itself, whatever a superclass has of that name.
  Object own_field(const Object& object, std::string_view name, Evidence& evidence) {
    return object ? in_slot(object, classes_.offset_of_own(*object.type, name), evidence)
                  : Object{};
  }
  template <class T>
  T number(const Object& object, std::string_view name, Evidence& evidence) {
    const uint64_t offset = offset_of(object, name);
    return offset != 0 ? value_at<T>(object, offset, evidence) : T{};
  }
  Object mirror_of(const JavaClass& type);
  Object static_field(JavaClass& type, std::string_view name);
  std::optional<int32_t> static_int(JavaClass& type, std::string_view name);
  // Hands over those that are not null, while `visit` agrees. False if it did not.
  bool for_each_element(const Object& array, const std::function<bool(const Object&)>& visit);
  // In bytes, without what follows its fields, as the statics of a Class do.
  uint32_t instance_size(const Object& object) const;
  // Of a String, cut to a length that suits a name; "" for anything else.
  std::string text_of(const Object& string, Evidence& evidence);
  // Whether any field of `object` refers to `other`, also one that the JVM adds and does not name.
  bool refers_to(const Object& object, const Object& other);
  // Whether a word of a thread's stands for `object`. A collector may have made a reference of it.
  bool stands_for(uint64_t word, const Object& object) const;

  Classes& classes() { return classes_; }

 private:
  struct Format {
    bool narrow_references = false;
    bool narrow_classes = false;
    bool compact_headers = false;
    Address reference_base;
    uint32_t reference_shift = 0;
    Address class_base;
    uint32_t class_shift = 0;
  };

  template <class T>
  T value_at(const Object& object, uint64_t offset, Evidence& evidence) const {
    return offset + sizeof(T) <= object.head.size()
               ? evidence.take<T>(object.head, object.address, offset)
               : evidence.read<T>(vm_.memory(), object.address + offset);
  }
  bool learn_format();
  uint64_t offset_of(const Object& object, std::string_view name);
  Object in_slot(const Object& object, uint64_t offset, Evidence& evidence);
  uint64_t length_offset() const;
  ZReferences::Target from_wide(uint64_t bits, Evidence& evidence) const;
  Address from_narrow(uint64_t bits) const;
  Object at(Address address, Evidence& evidence);

  const Vm& vm_;
  Flags& flags_;
  Classes classes_;
  Format format_;
  std::optional<ZReferences> z_;
  bool learned_ = false;
};

}  // namespace hotstack::hotspot
