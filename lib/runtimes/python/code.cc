#include "runtimes/python/code.h"

#include <algorithm>

#include "runtimes/utf8.h"

namespace hotstack::python {
namespace {

constexpr size_t kUsualName = 128;  // with its header, as the next two
constexpr size_t kUsualFile = 256;
constexpr size_t kUsualLineTable = 512;
constexpr uint64_t kLongestText = 4096;
constexpr uint64_t kLargestLineTable = 1 << 20;
constexpr size_t kBytesHeader = 32;
constexpr size_t kUnicodeState = 32;

void append_character(std::string& text, uint32_t point) {
  // Python keeps each byte of a file name that is no UTF-8 as one of these surrogates.
  if (point >= 0xdc80 && point <= 0xdcff) {
    text += static_cast<char>(point);
  } else {
    append_utf8(text, point);
  }
}

std::optional<std::string> read_text(const Layout& layout, Reading& reading, Address object) {
  const std::string_view header = reading.bytes(object, kUnicodeState + 1);
  if (header.empty()) return std::nullopt;
  const auto state = static_cast<uint8_t>(header[kUnicodeState]);
  const size_t width = state >> 2 & 7;
  const bool compact = (state >> 5 & 1) != 0;
  const bool ascii = (state >> 6 & 1) != 0;
  if (width != 1 && (ascii || (width != 2 && width != 4))) return std::nullopt;
  const uint64_t length = std::min(pointer_in(header, kObjectLength).value, kLongestText);
  if (length == 0) return "";

  Address data = object + (compact && ascii ? layout.ascii_header : layout.unicode_header);
  // An instance of a subclass of str keeps its characters apart.
  if (!compact) data = pointer_in(reading.bytes(data, sizeof data), 0);
  const std::string_view units = reading.bytes(data, length * width);
  if (units.empty()) return std::nullopt;
  if (ascii) return std::string(units);
  std::string text;
  for (size_t i = 0; i < units.size(); i += width) {
    uint32_t point = 0;
    std::memcpy(&point, units.data() + i, width);
    append_character(text, point);
  }
  return text;
}

std::optional<std::string_view> read_line_table(const Layout& layout, Reading& reading,
                                                Address object) {
  const std::string_view header = reading.bytes(object, kBytesHeader);
  if (pointer_in(header, kObjectType) != layout.variables.bytes_type) return std::nullopt;
  const uint64_t size = std::min(pointer_in(header, kObjectLength).value, kLargestLineTable);
  const std::string_view table = reading.bytes(object + kBytesHeader, size);
  return table.size() == size ? std::optional(table) : std::nullopt;
}

// A freed object keeps its type, but its count of references is zero or an allocator's pointer.
bool is_live_code(const Layout& layout, std::string_view header) {
  return !header.empty() && value_in<uint32_t>(header) != 0U &&
         pointer_in(header, kObjectType) == layout.variables.code_type;
}

std::optional<Code> read_code(const Layout& layout, Reading& reading, Address address) {
  const std::string_view header = reading.at_hand(address, layout.code_size());
  if (!is_live_code(layout, header)) return std::nullopt;
  auto name = read_text(layout, reading, pointer_in(header, layout.code.name));
  auto file = read_text(layout, reading, pointer_in(header, layout.code.file));
  const auto lines = read_line_table(layout, reading, pointer_in(header, layout.code.lines));
  if (!name || !file || !lines) return std::nullopt;
  return Code{std::move(*name), std::move(*file), std::string(*lines),
              value_in<int32_t>(header, layout.code.first_line).value_or(0),
              pointer_in(header, kObjectLength).value};
}

// In groups of six bits, the lowest first; the lowest bit of all is the sign.
int64_t signed_varint(std::string_view bytes) {
  uint64_t value = 0;
  for (size_t i = 0; i < std::min<size_t>(bytes.size(), 6); ++i) {
    value |= static_cast<uint64_t>(bytes[i] & 63) << 6 * i;
    if ((bytes[i] & 64) == 0) break;
  }
  const auto size = static_cast<int64_t>(value >> 1);
  return (value & 1) != 0 ? -size : size;
}

}  // namespace

// Only the first byte of an entry has its top bit set. It holds the entry's form, and how many
// instructions it covers.
uint32_t Code::line_of(uint64_t instruction) const {
  constexpr int kSameLineWithColumns = 10;  // the next two forms go on by one line and by two
  constexpr int kNoColumns = 13;
  constexpr int kNoLine = 15;
  const std::string_view table = line_table;
  int64_t line = first_line;
  uint64_t covered = 0;
  for (size_t i = 0; i < table.size(); ++i) {
    const auto first = static_cast<uint8_t>(table[i]);
    if (first < 0x80) continue;
    const int form = first >> 3 & 15;
    if (form >= kNoColumns && form != kNoLine) {
      line += signed_varint(table.substr(i + 1));
    } else if (form > kSameLineWithColumns && form < kNoColumns) {
      line += form - kSameLineWithColumns;
    }
    covered += (first & 7) + 1;
    if (instruction < covered) {
      return form != kNoLine && line > 0 && line <= INT32_MAX ? static_cast<uint32_t>(line) : 0;
    }
  }
  return 0;
}

std::vector<std::optional<Code>> read_codes(const Layout& layout, Reading& reading,
                                            std::span<const Address> addresses) {
  std::vector<AddressRange> ranges;
  ranges.reserve(3 * addresses.size());
  for (const Address address : addresses) ranges.push_back({address, address + layout.code_size()});
  reading.fetch(ranges);

  ranges.clear();
  for (const Address address : addresses) {
    const std::string_view header = reading.at_hand(address, layout.code_size());
    if (!is_live_code(layout, header)) continue;
    const auto want = [&](uint64_t member, size_t size) {
      const Address object = pointer_in(header, member);
      ranges.push_back({object, object + size});
    };
    want(layout.code.name, kUsualName);
    want(layout.code.file, kUsualFile);
    want(layout.code.lines, kUsualLineTable);
  }
  std::ranges::sort(ranges);
  ranges.erase(std::unique(ranges.begin(), ranges.end()), ranges.end());
  reading.fetch(std::move(ranges));

  std::vector<std::optional<Code>> codes;
  codes.reserve(addresses.size());
  for (const Address address : addresses) codes.push_back(read_code(layout, reading, address));
  return codes;
}

}  // namespace hotstack::python
