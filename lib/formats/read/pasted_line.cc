#include "formats/read/pasted_line.h"

#include <algorithm>
#include <cstdint>
#include <optional>

#include "os/parse.h"

namespace hotstack {
namespace {

// A log's prefixes differ in their times.
std::string first_word_without_digits(std::string_view text) {
  std::string word(take_word(text));
  std::erase_if(word, [](char c) { return c >= '0' && c <= '9'; });
  return word;
}

struct NumberedLine {
  uint64_t number = 0;
  std::string_view rest;
  bool set_off = false;  // by a tab or a bar, as a tool's own numbers never are
};

std::optional<NumberedLine> split_line_number(std::string_view line) {
  if (line.starts_with("\xef\xbb\xbf")) line.remove_prefix(3);
  line.remove_prefix(std::min(line.find_first_not_of(' '), line.size()));
  const size_t end = std::min(line.find_first_not_of("0123456789"), line.size());
  const auto number = parse_integer<uint32_t>(line.substr(0, end));
  if (!number) return std::nullopt;
  line.remove_prefix(end);
  if (line.empty()) return NumberedLine{*number, line, true};
  for (const std::string_view gap : {"\t", " │ ", " | ", " │", " |"}) {
    if (line.starts_with(gap)) return NumberedLine{*number, line.substr(gap.size()), true};
  }
  if (line[0] != ' ' && line[0] != ':' && line[0] != '-') return std::nullopt;
  return NumberedLine{*number, line.substr(1)};
}

// The root of a folded stack may begin with a number, as the thread `0-shard` does.
bool may_be_folded_stack(std::string_view line) {
  const size_t blank = line.rfind(' ');
  return !line.starts_with(' ') && blank != line.npos &&
         parse_integer<uint64_t>(trim(line.substr(blank)));
}

// `--` is where grep has left lines out.
bool counts_every_line(std::string_view text) {
  size_t steps = 0;
  bool folded = true;
  for (std::optional<NumberedLine> last; !text.empty();) {
    const std::string_view whole = take_until(text, '\n');
    const std::string_view line = trim(whole);
    if (line == "--") last.reset();
    if (line == "--" || line.empty()) continue;
    const std::optional<NumberedLine> next = split_line_number(line);
    if (!next || (last && next->number != last->number + 1)) return false;
    steps += last ? 1 : 0;
    last = next;
    folded = folded && may_be_folded_stack(whole);
  }
  return steps >= 2 && !folded;
}

}  // namespace

// Rows of `info threads` and ids of threads count up too. So among other text, a number must be set
// off, and next in turn to that of the line before or after it.
void remove_line_numbers(std::string& text, size_t from) {
  std::string_view rest = std::string_view(text).substr(from);
  const bool all = counts_every_line(rest);
  const auto in_turn = [](const auto& first, const auto& second) {
    return first && second && first->set_off && second->set_off &&
           first->number + 1 == second->number;
  };
  std::optional<NumberedLine> last;
  auto end = text.begin() + from;
  while (!rest.empty()) {
    const char* start = rest.data();
    const std::string_view line = take_until(rest, '\n');
    const char* stop = rest.empty() ? text.data() + text.size() : rest.data();
    const std::optional<NumberedLine> own = split_line_number(line);
    if (own && (all || in_turn(last, own) ||
                in_turn(own, split_line_number(rest.substr(0, rest.find('\n')))))) {
      start = own->rest.data();
    }
    if (!trim(line).empty()) last = own;
    end = start == std::to_address(end) ? end + (stop - start) : std::copy(start, stop, end);
  }
  text.erase(end, text.end());
}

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
