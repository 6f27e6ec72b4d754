// Files whose lines begin with a key, as `limits`, `status`, `meminfo` and `cpu.stat` do.
#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

#include "os/parse.h"

namespace hotstack {

// The rest of the first line that begins with `key`.
inline std::string_view line_after(std::string_view text, std::string_view key) {
  while (!text.empty()) {
    const std::string_view line = take_until(text, '\n');
    if (line.starts_with(key)) return trim(line.substr(key.size()));
  }
  return {};
}

// The number with which that rest begins.
template <class Number = uint64_t>
std::optional<Number> number_after(std::string_view text, std::string_view key, int base = 10) {
  std::string_view line = line_after(text, key);
  return parse_integer<Number>(take_word(line), base);
}

}  // namespace hotstack
