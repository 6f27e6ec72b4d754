#include "formats/printable.h"

#include <fmt/format.h>

#include <array>

namespace hotstack {
namespace {

struct Character {
  char32_t code = 0;  // 0 for a byte that does not begin valid UTF-8
  size_t size = 1;
};

Character first_character(std::string_view text) {
  const auto lead = static_cast<unsigned char>(text[0]);
  if (lead < 0x80) return {lead, 1};
  const size_t size = lead >= 0xf0 ? 4 : lead >= 0xe0 ? 3 : 2;
  if (lead < 0xc2 || lead > 0xf4 || text.size() < size) return {};
  char32_t code = lead & (0x7f >> size);
  for (size_t i = 1; i < size; ++i) {
    if ((text[i] & 0xc0) != 0x80) return {};
    code = code << 6 | (text[i] & 0x3f);
  }
  constexpr std::array<char32_t, 5> kLeast = {0, 0, 0x80, 0x800, 0x10000};
  if (code < kLeast[size] || code > 0x10ffff || (code >= 0xd800 && code <= 0xdfff)) return {};
  return {code, size};
}

bool is_inert(char32_t c) {
  const bool control = c < 0x20 || (c >= 0x7f && c < 0xa0);
  const bool layout = (c >= 0x2028 && c <= 0x202e) || (c >= 0x2066 && c <= 0x2069);
  const bool not_in_xml = c == 0xfffe || c == 0xffff;
  return !control && !layout && !not_in_xml;
}

// wcwidth needs locale data, which a bare container lacks.
size_t character_width(char32_t c) {
  if ((c >= 0x300 && c <= 0x36f) || (c >= 0x200b && c <= 0x200f) || c == 0xfe0f) return 0;
  const bool wide = (c >= 0x1100 && c <= 0x115f) || (c >= 0x2e80 && c <= 0xa4cf) ||
                    (c >= 0xac00 && c <= 0xd7a3) || (c >= 0xf900 && c <= 0xfaff) ||
                    (c >= 0xff00 && c <= 0xff60) || (c >= 0x1f300 && c <= 0x1faff) ||
                    (c >= 0x20000 && c <= 0x3fffd);
  return wide ? 2 : 1;
}

}  // namespace

std::string printable(std::string_view text) {
  std::string result;
  result.reserve(text.size());
  while (!text.empty()) {
    const Character character = first_character(text);
    const std::string_view bytes = text.substr(0, character.size);
    if (is_inert(character.code)) {
      result += bytes;
    } else {
      for (const char byte : bytes) result += fmt::format("\\x{:02x}", static_cast<uint8_t>(byte));
    }
    text.remove_prefix(character.size);
  }
  return result;
}

size_t character_size(std::string_view text) {
  const Character character = first_character(text);
  return character.code != 0 || text[0] == 0 ? character.size : 0;
}

size_t display_width(std::string_view text) {
  size_t width = 0;
  while (!text.empty()) {
    const Character character = first_character(text);
    width += character_width(character.code);
    text.remove_prefix(character.size);
  }
  return width;
}

std::string_view first_columns(std::string_view text, size_t columns) {
  size_t size = 0;
  for (size_t width = 0; size < text.size();) {
    const Character character = first_character(text.substr(size));
    width += character_width(character.code);
    if (width > columns) break;
    size += character.size;
  }
  return text.substr(0, size);
}

std::string_view last_columns(std::string_view text, size_t columns) {
  for (size_t width = display_width(text); width > columns;) {
    const Character character = first_character(text);
    width -= character_width(character.code);
    text.remove_prefix(character.size);
  }
  return text;
}

std::string markup_text(std::string_view text) {
  std::string markup;
  for (const char c : printable(text)) {
    const std::string_view entity = c == '&'   ? "&amp;"
                                    : c == '<' ? "&lt;"
                                    : c == '>' ? "&gt;"
                                    : c == '"' ? "&quot;"
                                               : "";
    markup += entity.empty() ? std::string_view(&c, 1) : entity;
  }
  return markup;
}

}  // namespace hotstack
