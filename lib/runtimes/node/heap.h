// V8's objects, as they are now.
#pragma once

#include <functional>
#include <optional>
#include <string>

#include "runtimes/node/layout.h"

namespace hotstack::nodejs {

// A word of the heap or of a frame: a small integer in its upper half, or an address plus 1. A
// weak reference has 3 added.
using Tagged = uint64_t;

inline constexpr uint64_t kTaggedSize = 8;
// Of every kind of array.
inline constexpr uint64_t kArrayLength = 8;
inline constexpr uint64_t kArrayData = 16;

inline bool is_pointer(Tagged word) {
  return (word & 1) != 0 && word >> 16 != 0 && word >> 56 == 0;
}
inline Address untagged(Tagged word) { return {word & ~uint64_t{3}}; }
inline std::optional<int32_t> small_integer(Tagged word) {
  if (static_cast<uint32_t>(word) != 0) return std::nullopt;
  return static_cast<int32_t>(word >> 32);
}

struct Object {
  Address address;  // null if there is none
  InstanceType type = kNoType;

  explicit operator bool() const { return type != kNoType; }
};

class Heap {
 public:
  Heap(TargetMemory target, const Layout& known) : memory(std::move(target)), layout(known) {}

  // Where it is now, if a collection has just moved it.
  Object object(Tagged word) const;
  Tagged word(Object of, uint64_t offset) const {
    return of ? memory.pointer(of.address + offset).value : 0;
  }
  Object field(Object of, uint64_t offset) const { return object(word(of, offset)); }
  // 0 beyond the end.
  Tagged element(Object array, uint64_t index) const;
  InstanceType type_of_map(Tagged map) const;

  bool is_byte_array(Object object) const {
    return object && (object.type == layout.type.bytes || object.type == layout.type.trusted_bytes);
  }
  // Empty if it is no array of bytes.
  std::string bytes_of(Object array) const;

  // Hands on the first `most` characters, piece by piece. False if it is no string, or is damaged.
  bool read_string(Object string, size_t most,
                   const std::function<void(std::u16string_view)>& take) const;
  // In UTF-8, with "..." for what is beyond `most` characters. Empty if it is no string.
  std::string text_of(Object string, size_t most) const;

  const TargetMemory memory;
  const Layout& layout;
};

}  // namespace hotstack::nodejs
