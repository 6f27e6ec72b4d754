#pragma once

#include <algorithm>
#include <cstdint>
#include <cstring>
#include <optional>
#include <string_view>
#include <type_traits>

namespace hotstack {

// The bytes from `offset` on, at most `size` of them; none if `offset` lies beyond the end.
inline std::string_view slice(std::string_view bytes, uint64_t offset, uint64_t size = UINT64_MAX) {
  return offset <= bytes.size() ? bytes.substr(offset, size) : std::string_view();
}

// Reads little-endian values from bytes that may be damaged. Reading past the end gives zeros and
// makes `ok` false for good, so a parser checks once, after a whole record.
class ByteReader {
 public:
  explicit ByteReader(std::string_view bytes, uint64_t offset = 0) : rest_(bytes) { take(offset); }

  bool ok() const { return ok_; }
  bool empty() const { return rest_.empty(); }
  std::string_view rest() const { return rest_; }
  void fail() {
    ok_ = false;
    rest_ = {};
  }

  std::string_view take(uint64_t size) {
    if (size > rest_.size()) fail();
    const std::string_view taken = rest_.substr(0, size);
    rest_.remove_prefix(taken.size());
    return taken;
  }

  template <class Plain>
  Plain read() {
    Plain value{};
    const std::string_view bytes = take(sizeof value);
    if (!bytes.empty()) std::memcpy(&value, bytes.data(), sizeof value);
    return value;
  }
  uint8_t u8() { return read<uint8_t>(); }
  uint16_t u16() { return read<uint16_t>(); }
  uint32_t u32() { return read<uint32_t>(); }
  uint64_t u64() { return read<uint64_t>(); }

  uint64_t uleb() { return leb(false); }
  // In two's complement, so that adding it cannot overflow.
  uint64_t sleb() { return leb(true); }

  // Up to the next NUL, which is dropped.
  std::string_view text() {
    const std::string_view taken = take(rest_.find('\0'));
    take(1);
    return taken;
  }

 private:
  uint64_t leb(bool is_signed) {
    uint64_t value = 0;
    for (unsigned shift = 0;; shift = std::min(shift + 7, 64U)) {
      const uint64_t byte = u8();
      if (shift < 64) value |= (byte & 0x7f) << shift;
      if ((byte & 0x80) != 0) continue;
      const bool negative = is_signed && (byte & 0x40) != 0 && shift + 7 < 64;
      return negative ? value | (UINT64_MAX << (shift + 7)) : value;
    }
  }

  std::string_view rest_;
  bool ok_ = true;
};

// The value at `offset`; nothing if the bytes end before it does.
template <class Plain>
std::optional<Plain> value_in(std::string_view bytes, size_t offset = 0) {
  static_assert(std::is_trivially_copyable_v<Plain>);
  ByteReader reader(bytes, offset);
  const auto value = reader.read<Plain>();
  return reader.ok() ? std::optional(value) : std::nullopt;
}

// The NUL-terminated text at `offset`; empty if there is none.
inline std::string_view text_at(std::string_view bytes, uint64_t offset) {
  return ByteReader(bytes, offset).text();
}

}  // namespace hotstack
