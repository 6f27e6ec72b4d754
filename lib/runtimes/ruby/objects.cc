#include "runtimes/ruby/objects.h"

namespace hotstack::ruby {
namespace {

enum class Type : uint8_t {
  klass = 2,
  module = 3,
  string = 5,
  array = 7,
  data = 12,
  internal = 26
};

constexpr uint64_t kUserShift = 12;
// Set if a string's bytes are elsewhere, and if an array's elements are not.
constexpr uint64_t kEmbeddingFlag = 2 << kUserShift;
constexpr uint64_t kLength = 16;
constexpr uint64_t kLongestString = 4096;

// 0 unless it is of that type.
uint64_t flags_of(Reading& reading, Address object, Type type) {
  if (object.value % sizeof(Address) != 0) return 0;
  const uint64_t flags = reading.read<uint64_t>(object).value_or(0);
  return static_cast<Type>(flags & 0x1f) == type ? flags : 0;
}

uint64_t flags_of_module(Reading& reading, Address object) {
  return flags_of(reading, object, Type::klass) | flags_of(reading, object, Type::module);
}

}  // namespace

bool Objects::is_array(Address object) { return flags_of(reading, object, Type::array) != 0; }

bool Objects::is(Address object, Internal kind) {
  const uint64_t flags = flags_of(reading, object, Type::internal);
  return flags != 0 && static_cast<Internal>(flags >> kUserShift & 0xf) == kind;
}

std::optional<std::string> Objects::string(Address object) {
  constexpr uint64_t kBytesElsewhere = 24;
  const uint64_t flags = flags_of(reading, object, Type::string);
  if (flags == 0) return std::nullopt;
  const bool embedded = (flags & kEmbeddingFlag) == 0;
  const uint64_t length = embedded && layout.string_bytes == kLength
                              ? flags >> (kUserShift + 2) & 0x1f
                              : reading.read<uint64_t>(object + kLength).value_or(UINT64_MAX);
  if (length > kLongestString) return std::nullopt;
  const std::string_view bytes = reading.nearby(
      embedded ? object + layout.string_bytes : reading.pointer(object + kBytesElsewhere), length);
  return bytes.size() == length ? std::optional<std::string>(bytes) : std::nullopt;
}

Address Objects::element(Address array, uint64_t index) {
  constexpr uint64_t kElementsElsewhere = 32;
  const uint64_t flags = flags_of(reading, array, Type::array);
  if (flags == 0) return {};
  const bool embedded = (flags & kEmbeddingFlag) != 0;
  const uint64_t length = embedded ? (flags & layout.array_length_mask) >> (kUserShift + 3)
                                   : reading.pointer(array + kLength).value;
  if (index >= length) return {};
  const Address first = embedded ? array + kLength : reading.pointer(array + kElementsElsewhere);
  return reading.pointer(first + index * sizeof(Address));
}

// An array of arrays, each with the strings and symbols of 512 serial numbers.
std::optional<std::string> Objects::name_of_id(Address symbols, uint64_t id) {
  constexpr uint64_t kPerArray = 512;
  const uint64_t serial = id > layout.last_operator ? id >> 4 : id;
  return string(
      element(element(reading.pointer(symbols), serial / kPerArray), serial % kPerArray * 2));
}

std::string Objects::method_prefix(Address owner) {
  if (layout.class_name == 0) return "";
  const bool singleton = (flags_of(reading, owner, Type::klass) & layout.singleton_flag) != 0;
  if (singleton) owner = reading.pointer(owner + layout.class_attached);
  if (flags_of_module(reading, owner) == 0) return "";
  const std::string name = string(reading.pointer(owner + layout.class_name)).value_or("");
  // One that is anonymous goes by its address.
  if (name.empty() || name.starts_with('#')) return "";
  return name + (singleton ? "." : "#");
}

std::string Objects::data_type(Address object) {
  if (flags_of(reading, object, Type::data) == 0) return "";
  const Address type{reading.pointer(object + layout.data_type).value & ~uint64_t{1}};
  return reading.text(reading.pointer(type), 64).value_or("");
}

Address Objects::data(Address object) {
  constexpr uint64_t kData = 32;
  // The word before it is a flag, and from 4.0 the type with that flag in its lowest bit.
  const uint64_t before = reading.pointer(object + kData - sizeof(Address)).value;
  const bool embedded = (before & (layout.version >= 40 ? 1 : 2)) != 0;
  return embedded ? object + kData : reading.pointer(object + kData);
}

}  // namespace hotstack::ruby
