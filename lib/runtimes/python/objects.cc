#include "runtimes/python/objects.h"

#include <algorithm>

namespace hotstack::python {
namespace {

constexpr size_t kMostKeptPages = 2048;
constexpr uint64_t kMostItems = 1 << 19;
constexpr int kMostBases = 16;

// In a type, beyond what a free-threaded build adds.
constexpr size_t kTypeName = 24;
constexpr size_t kTypeSize = 32;
constexpr size_t kTypeFlags = 168;
constexpr size_t kTypeBase = 256;
constexpr size_t kTypeDictOffset = 288;
constexpr uint64_t kHasInlineValues = 1 << 2;  // from 3.13
constexpr uint64_t kHasManagedDict = 1 << 4;   // from 3.11

}  // namespace

std::string Objects::bytes(Address address, size_t size) {
  if (address < Address{kPageSize}) return "";
  if (size > kPageSize) return memory.bytes(address, size);
  std::string bytes;
  while (bytes.size() < size) {
    const Address at = address + bytes.size();
    auto page = pages_.find(at.page().value);
    if (page == pages_.end()) {
      if (pages_.size() == kMostKeptPages) pages_.clear();
      page = pages_.emplace(at.page().value, memory.bytes(at.page(), kPageSize)).first;
    }
    if (page->second.size() != kPageSize) break;
    bytes.append(page->second, at - at.page(), size - bytes.size());
  }
  return bytes;
}

Address Objects::type_of(Address object) {
  if (object.value % 8 != 0) return {};
  const std::string header = bytes(object, layout.object_body());
  return layout.is_live(header) ? pointer_in(header, layout.object_type()) : Address{};
}

const std::string& Objects::name_of_type(Address type) {
  const auto known = type_names_.find(type);
  if (known != type_names_.end()) return known->second;
  return type_names_.emplace(type, c_text(pointer(type + kTypeName + layout.wider))).first->second;
}

const std::string& Objects::type_name(Address object) { return name_of_type(type_of(object)); }

uint64_t Objects::size_as(Address object, std::string_view type) {
  Address base = type_of(object);
  for (int i = 0; i < kMostBases && base != Address{}; ++i) {
    if (name_of_type(base) == type) return number<uint64_t>(base + kTypeSize + layout.wider);
    base = pointer(base + kTypeBase + layout.wider);
  }
  return 0;
}

std::string Objects::c_text(Address address) {
  constexpr size_t kLongest = 128;
  return std::string(text_at(bytes(address, kLongest), 0));
}

std::string Objects::text(Address object) {
  constexpr size_t kUsual = 128;
  if (!is_a(object, "str")) return "";
  CopiedMemory copy(object, bytes(object, kUsual));
  Reading reading(copy, memory);
  return read_text(layout, reading, object).value_or("");
}

bool Objects::is_text(Address object, std::string_view ascii) {
  return member(object, 0).value == ascii.size() &&
         bytes(object + layout.ascii_header, ascii.size()) == ascii && type_name(object) == "str";
}

std::optional<uint64_t> Objects::integer(Address object) {
  if (!is_a(object, "int")) return std::nullopt;
  // From 3.12 the count of digits has three bits of flags below it.
  const uint64_t size = member(object, 0).value;
  const uint64_t digits = layout.minor >= 12 ? size >> 3 : size;
  if (digits > 2 || (layout.minor >= 12 && (size & 2) != 0)) return std::nullopt;
  uint64_t value = 0;
  for (uint64_t i = 0; i < digits; ++i) {
    value |= uint64_t{number<uint32_t>(object + layout.object_body() + 8 + 4 * i)} << 30 * i;
  }
  return value;
}

std::string Objects::contents(Address bytes_object) {
  if (type_name(bytes_object) != "bytes") return "";
  return bytes(bytes_object + layout.object_body() + 16,
               std::min(member(bytes_object, 0).value, kMostItems));
}

std::vector<Address> Objects::elements(Address object, uint64_t most) {
  uint64_t count = member(object, 0).value;
  uint64_t stride = 8;
  Address first;
  if (is_a(object, "tuple")) {
    first = object + layout.object_body() + (layout.minor >= 14 ? 16 : 8);
  } else if (is_a(object, "list")) {
    first = member(object, 1);
  } else if (is_a(object, "set")) {
    count = member(object, 2).value + 1;
    first = member(object, 3);
    stride = 16;
  }
  const std::string table = bytes(first, std::min({count, most, kMostItems}) * stride);
  std::vector<Address> found;
  for (size_t at = 0; at + stride <= table.size(); at += stride) {
    // A set marks what was removed with a hash of -1.
    if (stride == 16 && value_in<int64_t>(table, at + 8) == -1) continue;
    if (pointer_in(table, at) != Address{}) found.push_back(pointer_in(table, at));
  }
  return found;
}

// Instances of a class share their keys, and keep their `values` apart.
std::vector<Objects::Item> Objects::entries(Address keys, Address values, uint64_t most) {
  uint64_t count = 0;
  uint64_t stride = 24;  // a hash, a key and a value
  Address first;
  if (layout.minor >= 11) {
    count = number<uint64_t>(keys + 24);
    if (number<uint8_t>(keys + 10) != 0) stride = 16;
    first = keys + 32 + (uint64_t{1} << (number<uint8_t>(keys + 9) & 31));
  } else {
    count = number<uint64_t>(keys + 32);
    const auto slots = number<uint64_t>(keys + 8);
    const uint64_t wide_index = slots <= 0xffff ? 2 : 4;
    first = keys + 40 + slots * (slots <= 0xff ? 1 : wide_index);
  }
  if (values != Address{} && layout.minor >= 13) {
    count = std::min<uint64_t>(count, number<uint8_t>(values));
    values = values + 8;
  }
  count = std::min(count, most);
  if (keys == Address{} || count > kMostItems) return {};

  const std::string table = bytes(first, count * stride);
  const std::string apart = bytes(values, count * 8);
  std::vector<Item> found;
  for (size_t i = 0; i < table.size() / stride; ++i) {
    const size_t end = (i + 1) * stride;
    const Address value =
        values == Address{} ? pointer_in(table, end - 8) : pointer_in(apart, 8 * i);
    if (value != Address{}) found.push_back({pointer_in(table, end - 16), value});
  }
  return found;
}

std::vector<Objects::Item> Objects::items(Address dict, uint64_t most) {
  if (!is_a(dict, "dict")) return {};
  return entries(member(dict, 2), member(dict, 3), most);
}

std::vector<Objects::Item> Objects::attributes(Address object, uint64_t most) {
  if (type_of(object) == Address{}) return {};
  const Address type = type_of(object) + layout.wider;
  const auto flags = number<uint64_t>(type + kTypeFlags);
  if (layout.minor < 11 || (flags & kHasManagedDict) == 0) {
    const auto offset = number<int64_t>(type + kTypeDictOffset);
    if (offset <= 0) return {};
    return items(pointer(object + static_cast<uint64_t>(offset)), most);
  }

  // Until somebody asks for its dict, an instance has only values.
  const Address dict = pointer(object - (layout.wider != 0 ? 8 : 24));
  Address values;
  if (layout.minor == 11) {
    values = pointer(object - 32);
  } else if (layout.minor == 12) {
    if (dict.value % 2 != 0) values = dict + 1;
  } else if (dict == Address{} && (flags & kHasInlineValues) != 0) {
    values = object + number<uint64_t>(type + kTypeSize);
  }
  if (values == Address{}) return items(dict, most);
  const size_t shared_keys = layout.minor == 11 ? 872 : 880;
  return entries(pointer(type + shared_keys), values, most);
}

Address Objects::find(const std::vector<Item>& items, std::string_view key) {
  for (const Item& item : items) {
    if (is_text(item.key, key)) return item.value;
  }
  return {};
}

const Code* Objects::code(Address object) {
  auto known = codes_.find(object);
  if (known == codes_.end()) {
    CopiedMemory copy;
    Reading reading(copy, memory);
    known =
        codes_.emplace(object, std::move(read_codes(layout, reading, {&object, 1}).front())).first;
  }
  const std::optional<Code>& code = known->second;
  return code ? &*code : nullptr;
}

Address ImportedModule::globals(Objects& objects, Address interpreter) {
  constexpr size_t kMostKept = 256;
  if (found_.size() > kMostKept) found_.clear();
  const Address modules = objects.pointer(interpreter + objects.layout.interpreter.modules);
  std::string header = objects.bytes(modules + objects.layout.object_body(), 24);
  Found& found = found_[interpreter];
  if (found.among != header) found = {std::move(header), objects.item(modules, name_)};
  return objects.is_a(found.module, "module") ? objects.member(found.module, 0) : Address{};
}

}  // namespace hotstack::python
