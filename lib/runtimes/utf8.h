#pragma once

#include <string>

namespace hotstack {

inline void append_utf8(std::string& text, char32_t point) {
  if (point > 0x10ffff) point = 0xfffd;
  const int more = point < 0x80 ? 0 : (point < 0x800 ? 1 : (point < 0x10000 ? 2 : 3));
  text += static_cast<char>((more > 0 ? 0xff80 >> more : 0) | point >> (6 * more));
  for (int left = more - 1; left >= 0; --left) {
    text += static_cast<char>(0x80 | (point >> (6 * left) & 0x3f));
  }
}

}  // namespace hotstack
