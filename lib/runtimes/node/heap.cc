#include "runtimes/node/heap.h"

#include <utility>
#include <vector>

#include "runtimes/utf8.h"

namespace hotstack::nodejs {
namespace {

constexpr uint64_t kTypeInMap = 12;
constexpr int32_t kLargestByteArray = 16 << 20;

// The bits of a string's type, and its fields.
constexpr InstanceType kFirstOtherType = 128;
constexpr InstanceType kOneByte = 8;
constexpr InstanceType kUncached = 16;
enum class Form : uint8_t { sequential = 0, pair = 1, external = 2, sliced = 3, thin = 5 };
constexpr uint64_t kStringLength = 12;
constexpr uint64_t kFirstField = 16;
constexpr uint64_t kSecondField = 24;

size_t length_of(const Heap& heap, Object string) {
  return string ? heap.memory.read<uint32_t>(string.address + kStringLength).value_or(0) : 0;
}

bool read_characters(const TargetMemory& memory, Address start, size_t count, size_t width,
                     const std::function<void(std::u16string_view)>& take) {
  constexpr size_t kPiece = 64 << 10;
  std::u16string characters;
  for (size_t done = 0; done < count; done += kPiece) {
    characters.resize(std::min(kPiece, count - done));
    const std::string bytes = memory.bytes(start + done * width, characters.size() * width);
    if (bytes.size() != characters.size() * width) return false;
    if (width == 1) {
      std::ranges::transform(bytes, characters.begin(), [](uint8_t byte) { return byte; });
    } else {
      std::memcpy(characters.data(), bytes.data(), bytes.size());
    }
    take(characters);
  }
  return true;
}

}  // namespace

InstanceType Heap::type_of_map(Tagged map) const {
  if (!is_pointer(map)) return kNoType;
  return memory.read<InstanceType>(untagged(map) + kTypeInMap).value_or(kNoType);
}

Object Heap::object(Tagged word) const {
  if (!is_pointer(word)) return {};
  Address address = untagged(word);
  Tagged map = memory.pointer(address).value;
  // The collector leaves the new address, untagged, in the place of the map.
  if (map != 0 && map % kTaggedSize == 0) {
    address = {map};
    map = memory.pointer(address).value;
  }
  const InstanceType type = type_of_map(map);
  return type == kNoType ? Object{} : Object{address, type};
}

Tagged Heap::element(Object array, uint64_t index) const {
  const int32_t length = small_integer(word(array, kArrayLength)).value_or(0);
  return std::cmp_less(index, length) ? word(array, kArrayData + index * kTaggedSize) : 0;
}

std::string Heap::bytes_of(Object array) const {
  if (!is_byte_array(array)) return "";
  const int32_t length = small_integer(word(array, kArrayLength)).value_or(0);
  if (length <= 0 || length > kLargestByteArray) return "";
  return memory.bytes(array.address + kArrayData, length);
}

bool Heap::read_string(Object string, size_t most,
                       const std::function<void(std::u16string_view)>& take) const {
  struct Part {
    Object string;
    size_t from, count;
  };
  constexpr int kMostParts = 512;
  std::vector<Part> parts{{string, 0, std::min(most, length_of(*this, string))}};
  for (int seen = 0; !parts.empty(); ++seen) {
    const auto [part, from, count] = parts.back();
    parts.pop_back();
    if (seen == kMostParts || part.type >= kFirstOtherType) return false;
    if (from + count > length_of(*this, part)) return false;
    const size_t width = (part.type & kOneByte) != 0 ? 1 : 2;
    Address characters = part.address + kFirstField;
    switch (static_cast<Form>(part.type & 7)) {
      case Form::external:
        if ((part.type & kUncached) != 0) return false;
        characters = {word(part, kSecondField)};
        [[fallthrough]];
      case Form::sequential:
        if (!read_characters(memory, characters + from * width, count, width, take)) return false;
        break;
      case Form::thin:
        parts.push_back({field(part, kFirstField), from, count});
        break;
      case Form::sliced: {
        const auto offset = static_cast<uint32_t>(word(part, kSecondField) >> 32);
        parts.push_back({field(part, kFirstField), from + offset, count});
        break;
      }
      case Form::pair: {
        const Object first = field(part, kFirstField);
        const size_t split = length_of(*this, first);
        const size_t in_first = from < split ? std::min(count, split - from) : 0;
        if (in_first < count) {
          parts.push_back({field(part, kSecondField), from + in_first - split, count - in_first});
        }
        if (in_first > 0) parts.push_back({first, from, in_first});
        break;
      }
      default:
        return false;
    }
  }
  return true;
}

std::string Heap::text_of(Object string, size_t most) const {
  std::u16string units;
  if (!read_string(string, most + 1, [&](std::u16string_view piece) { units += piece; })) return "";
  if (units.size() <= most) return from_utf16(units);
  const bool splits_pair = (units[most] & 0xfc00) == 0xdc00;
  return from_utf16(units.substr(0, splits_pair ? most + 1 : most)) + "...";
}

}  // namespace hotstack::nodejs
