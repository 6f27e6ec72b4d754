#include "runtimes/hotspot/encodings.h"

#include <algorithm>

#include "runtimes/utf8.h"

namespace hotstack::hotspot {

uint32_t read_unsigned5(ByteReader& reader, int version) {
  constexpr uint32_t kFirstHighByte = 192;
  const uint32_t excluded = version >= 21 ? 1 : 0;  // there, no byte is zero
  uint32_t sum = 0;
  for (unsigned shift = 0; shift <= 24; shift += 6) {
    const uint32_t byte = reader.u8();
    if (byte < excluded) reader.fail();
    sum += (byte - excluded) << shift;
    if (byte < kFirstHighByte) break;
  }
  return reader.ok() ? sum : 0;
}

uint32_t line_in_table(std::string_view table, uint32_t bci, int version) {
  ByteReader reader(table);
  const auto read_signed = [&] {
    const uint32_t zigzag = read_unsigned5(reader, version);
    return (zigzag >> 1) ^ (0 - (zigzag & 1));
  };
  uint32_t start = 0;
  uint32_t line = 0;
  uint32_t best_start = 0;
  uint32_t best_line = 0;
  // Entries are differences, in no order: five bits and three, or 0xff and two numbers.
  for (uint8_t byte = reader.u8(); byte != 0; byte = reader.u8()) {
    start += byte == 0xff ? read_signed() : byte >> 3;
    line += byte == 0xff ? read_signed() : byte & 7;
    if (!reader.ok()) return 0;
    if (start == bci) return line;
    if (start < bci && start >= best_start) {
      best_start = start;
      best_line = line;
    }
  }
  return best_line;
}

std::optional<std::string> from_symbol(std::string_view bytes) {
  std::u16string units;
  for (ByteReader reader(bytes); !reader.empty();) {
    const uint8_t first = reader.u8();
    if (first >> 6 == 2 || first >= 0xf0) return std::nullopt;
    const int more = first < 0x80 ? 0 : (first < 0xe0 ? 1 : 2);
    char16_t unit = more > 0 ? first & (0x3f >> more) : first;
    for (int i = 0; i < more; ++i) {
      const uint8_t next = reader.u8();
      if (next >> 6 != 2) return std::nullopt;
      unit = unit << 6 | (next & 0x3f);
    }
    if (unit < ' ') return std::nullopt;
    units += unit;
  }
  return from_utf16(units);
}

std::string class_name(std::string name) {
  const size_t suffix = name.rfind("+0x");
  if (suffix != name.npos && name.find_first_not_of("0123456789abcdef", suffix + 3) == name.npos) {
    name.resize(suffix);
  }
  std::ranges::replace(name, '/', '.');
  return name;
}

}  // namespace hotstack::hotspot
