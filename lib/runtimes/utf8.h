#pragma once

#include <string>
#include <string_view>

namespace hotstack {

inline void append_utf8(std::string& text, char32_t point) {
  if (point > 0x10ffff) point = 0xfffd;
  const int more = point < 0x80 ? 0 : (point < 0x800 ? 1 : (point < 0x10000 ? 2 : 3));
  text += static_cast<char>((more > 0 ? 0xff80 >> more : 0) | point >> (6 * more));
  for (int left = more - 1; left >= 0; --left) {
    text += static_cast<char>(0x80 | (point >> (6 * left) & 0x3f));
  }
}

inline std::string from_utf16(std::u16string_view text) {
  const auto is_half = [](char32_t unit, char32_t first) { return (unit & 0xfc00) == first; };
  std::string utf8;
  for (size_t i = 0; i < text.size(); ++i) {
    char32_t point = text[i];
    if (is_half(point, 0xd800) && i + 1 < text.size() && is_half(text[i + 1], 0xdc00)) {
      point = 0x10000 + ((point & 0x3ff) << 10) + (text[++i] & 0x3ff);
    } else if (is_half(point, 0xd800) || is_half(point, 0xdc00)) {
      point = 0xfffd;
    }
    append_utf8(utf8, point);
  }
  return utf8;
}

}  // namespace hotstack
