#include "formats/read/pasted_line.h"

#include <algorithm>

#include "os/parse.h"

namespace hotstack {
namespace {

// A log's prefixes differ in their times.
std::string first_word_without_digits(std::string_view text) {
  std::string word(take_word(text));
  std::erase_if(word, [](char c) { return c >= '0' && c <= '9'; });
  return word;
}

}  // namespace

std::string_view without_fences(std::string_view line) {
  for (const std::string_view fence : {"{noformat}", "{code}", "```", "<pre>", "</pre>"}) {
    if (line.size() == fence.size()) continue;  // alone, it is other text, and may end a stack
    if (line.starts_with(fence)) line.remove_prefix(fence.size());
    if (line.ends_with(fence)) line.remove_suffix(fence.size());
  }
  return line;
}

std::string plain_line(std::string_view line) {
  const auto is_special = [](char c) { return c == '\x1b' || c == '\xc2' || c == '#'; };
  std::string plain;
  for (;;) {
    size_t size = std::ranges::find_if(line, is_special) - line.begin();
    plain += line.substr(0, size);
    line.remove_prefix(size);
    if (line.empty()) return plain;
    if (line.starts_with("\x1b[")) {
      for (size = 2; size < line.size() && line[size] >= ' ' && line[size] < '@';) ++size;
      size = std::min(size + 1, line.size());
    } else if (line.starts_with("\xc2\xa0")) {
      plain += ' ';
      size = 2;
    } else if (line.starts_with("#011")) {
      plain += '\t';
      size = 4;
    } else {
      plain += line[0];
      size = 1;
    }
    line.remove_prefix(size);
  }
}

std::string_view without_prefix(std::string_view line, std::string_view prefix) {
  if (line.starts_with(prefix)) return line.substr(prefix.size());
  if (prefix.find_first_not_of(kQuoting) == std::string_view::npos) {
    return line.substr(std::min(line.find_first_not_of(kQuoting), line.size()));
  }
  // A log puts its prefix only before the first line of a message that has several.
  if (!prefix.ends_with(' ') ||
      first_word_without_digits(line) != first_word_without_digits(prefix)) {
    return line;
  }
  while (!take_word(prefix).empty()) take_word(line);
  return line.substr(line.empty() ? 0 : 1);
}

}  // namespace hotstack
