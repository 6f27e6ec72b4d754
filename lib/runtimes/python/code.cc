#include "runtimes/python/code.h"

#include <algorithm>

#include "runtimes/python/python.h"
#include "runtimes/utf8.h"

namespace hotstack::python {
namespace {

constexpr size_t kUsualName = 128;  // with its header, as the next two
constexpr size_t kUsualFile = 256;
constexpr size_t kUsualLineTable = 512;
constexpr uint64_t kLongestText = 4096;
constexpr uint64_t kLargestLineTable = 1 << 20;
constexpr uint64_t kLongestCode = 1 << 24;  // stands for the length before 3.11, which is elsewhere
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

std::optional<std::string_view> read_line_table(const Layout& layout, Reading& reading,
                                                Address object) {
  const std::string_view header = reading.bytes(object, kBytesHeader + layout.wider);
  if (pointer_in(header, layout.object_type()) != layout.variables.bytes_type) return std::nullopt;
  const uint64_t size = std::min(pointer_in(header, layout.object_body()).value, kLargestLineTable);
  const std::string_view table = reading.bytes(object + header.size(), size);
  return table.size() == size ? std::optional(table) : std::nullopt;
}

bool is_live_code(const Layout& layout, std::string_view header) {
  return layout.is_live(header) &&
         pointer_in(header, layout.object_type()) == layout.variables.code_type;
}

std::optional<Code> read_code(const Layout& layout, Reading& reading, Address address) {
  const std::string_view header = reading.at_hand(address, layout.code_size());
  if (!is_live_code(layout, header)) return std::nullopt;
  auto name = read_text(layout, reading, pointer_in(header, layout.code.name));
  auto file = read_text(layout, reading, pointer_in(header, layout.code.file));
  const auto lines = read_line_table(layout, reading, pointer_in(header, layout.code.lines));
  if (!name || !file || !lines) return std::nullopt;
  return Code{
      std::move(*name), std::move(*file), std::string(*lines),
      value_in<int32_t>(header, layout.code.first_line).value_or(0),
      layout.has_frame_objects() ? kLongestCode : pointer_in(header, layout.object_body()).value};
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

// Only the first byte of an entry has its top bit set. It holds the entry's form, and how many
// instructions it covers. An instruction that belongs to no line gives 0.
uint32_t line_in_locations(const Code& code, uint64_t instruction) {
  constexpr int kSameLineWithColumns = 10;  // the next two forms go on by one line and by two
  constexpr int kNoColumns = 13;
  constexpr int kNoLine = 15;
  const std::string_view table = code.line_table;
  int64_t line = code.first_line;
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

// Before 3.11 an entry is two bytes: a distance in the instructions, and one in lines. In 3.10 the
// line is that of the instructions which the entry covers; before, that of those after them.
uint32_t line_in_pairs(const Code& code, uint64_t instruction, uint32_t minor) {
  constexpr int kNoLine = -128;
  const std::string_view table = code.line_table;
  int64_t line = code.first_line;
  uint64_t covered = 0;
  for (size_t i = 0; i + 1 < table.size(); i += 2) {
    covered += static_cast<uint8_t>(table[i]);
    const bool reached = covered > 2 * instruction;
    const int byte = static_cast<uint8_t>(table[i + 1]);
    const int step = byte < 128 ? byte : byte - 256;
    if (minor == 10 && step == kNoLine) {
      if (reached) return 0;
    } else if (minor == 10 || !reached) {
      line += step;
    }
    if (reached) break;
  }
  return line > 0 && line <= INT32_MAX ? static_cast<uint32_t>(line) : 0;
}

}  // namespace

Frame Code::frame_at(const Layout& layout, uint64_t instruction) const {
  return {.function = name.empty() ? "<unnamed>" : name,
          .file = file,
          .line = layout.minor < 11 ? line_in_pairs(*this, instruction, layout.minor)
                                    : line_in_locations(*this, instruction),
          .kind = kPythonFrame};
}

std::optional<std::string> read_text(const Layout& layout, Reading& reading, Address object) {
  const std::string_view header = reading.bytes(object, kUnicodeState + layout.wider + 2);
  if (header.empty()) return std::nullopt;
  const unsigned interned_bits = layout.wider != 0 && layout.minor >= 14 ? 8 : 2;
  const unsigned state =
      value_in<uint16_t>(header, kUnicodeState + layout.wider).value_or(0) >> interned_bits;
  const size_t width = state & 7;
  const bool compact = (state >> 3 & 1) != 0;
  const bool ascii = (state >> 4 & 1) != 0;
  if (width != 1 && (ascii || (width != 2 && width != 4))) return std::nullopt;
  const uint64_t length = std::min(pointer_in(header, layout.object_body()).value, kLongestText);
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
