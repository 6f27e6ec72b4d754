#pragma once

#include <map>
#include <optional>
#include <string>
#include <unordered_map>
#include <vector>

#include "runtimes/python/code.h"

namespace hotstack::python {

// Reads objects while the process runs on. It keeps the pages that it has read, so one serves a
// single question. Any address may be given: what is not of the expected type reads as null, or
// as empty.
class Objects {
 public:
  struct Item {
    Address key, value;
  };

  Objects(const Layout& its_layout, TargetMemory its_memory)
      : layout(its_layout), memory(std::move(its_memory)) {}

  // `size` bytes, or fewer.
  std::string bytes(Address address, size_t size);
  template <class T>
  T number(Address address) {
    return value_in<T>(bytes(address, sizeof(T))).value_or(T{});
  }
  Address pointer(Address address) { return number<Address>(address); }
  // The pointer that is `index` words into the object's body.
  Address member(Address object, uint64_t index) {
    return pointer(object + layout.object_body() + 8 * index);
  }

  // As C knows it: `_thread.lock`, but `Condition`.
  const std::string& type_name(Address object);
  // The size of its type of that name, which may be a base; 0 if it has none.
  uint64_t size_as(Address object, std::string_view type);
  bool is_a(Address object, std::string_view type) { return size_as(object, type) != 0; }

  std::string c_text(Address address);
  std::string text(Address object);
  bool is_text(Address object, std::string_view ascii);
  // An `int` or `bool` that is not negative.
  std::optional<uint64_t> integer(Address object);
  std::string contents(Address bytes_object);
  // Of a tuple, a list or a set. These look at the first `most` slots, some of which may be empty.
  std::vector<Address> elements(Address object, uint64_t most = UINT64_MAX);
  std::vector<Item> items(Address dict, uint64_t most = UINT64_MAX);
  Address item(Address dict, std::string_view key) { return find(items(dict), key); }
  // The instance's own, without those in `__slots__`.
  std::vector<Item> attributes(Address object, uint64_t most = UINT64_MAX);
  Address attribute(Address object, std::string_view name) {
    return find(attributes(object), name);
  }
  // Null if it is none.
  const Code* code(Address object);
  size_t pages_read() const { return pages_.size(); }

  const Layout& layout;
  const TargetMemory memory;

 private:
  Address type_of(Address object);
  const std::string& name_of_type(Address type);
  Address find(const std::vector<Item>& items, std::string_view key);
  std::vector<Item> entries(Address keys, Address values, uint64_t most);

  std::unordered_map<uint64_t, std::string> pages_;
  std::map<Address, std::string> type_names_;
  std::map<Address, std::optional<Code>> codes_;
};

// Finds one module in `sys.modules`, which it searches only when that has changed.
class ImportedModule {
 public:
  explicit ImportedModule(std::string name) : name_(std::move(name)) {}

  // A dict. Null if that interpreter has not imported it.
  Address globals(Objects& objects, Address interpreter);

 private:
  struct Found {
    std::string among;  // the header of `sys.modules`
    Address module;
  };

  const std::string name_;
  std::map<Address, Found> found_;
};

}  // namespace hotstack::python
