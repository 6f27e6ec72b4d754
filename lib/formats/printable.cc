#include "formats/printable.h"

#include <fmt/format.h>
#include <utf8proc.h>

namespace hotstack {
namespace {

struct Character {
  char32_t code = 0;  // 0 for a byte that does not begin valid UTF-8
  size_t size = 1;
};

Character first_character(std::string_view text) {
  utf8proc_int32_t code = 0;
  const utf8proc_ssize_t size =
      utf8proc_iterate(reinterpret_cast<const utf8proc_uint8_t*>(text.data()),
                       static_cast<utf8proc_ssize_t>(text.size()), &code);
  if (size <= 0) return {};
  return {static_cast<char32_t>(code), static_cast<size_t>(size)};
}

bool is_inert(char32_t c) {
  const bool control = c < 0x20 || (c >= 0x7f && c < 0xa0);
  const bool layout = (c >= 0x2028 && c <= 0x202e) || (c >= 0x2066 && c <= 0x2069);
  const bool not_in_xml = c == 0xfffe || c == 0xffff;
  return !control && !layout && !not_in_xml;
}

// wcwidth needs locale data, which a bare container lacks.
size_t character_width(char32_t c) {
  return c < 0x80 ? 1 : utf8proc_charwidth(static_cast<utf8proc_int32_t>(c));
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
