#include "formats/read/backtrace_frame.h"

#include <algorithm>

#include "formats/read/line_pattern.h"
#include "os/parse.h"

namespace hotstack {
namespace {

constexpr size_t kNowhere = std::string_view::npos;
constexpr std::string_view kDigits = "0123456789";

// Calls `visit(position, depth)` for each character of a C++ name until it returns false. The depth
// counts the brackets around the character. The signs of operator<< and its kin are left out.
template <class Visit>
void walk_name(std::string_view name, const Visit& visit) {
  size_t depth = 0;
  for (size_t i = 0; i < name.size(); ++i) {
    if (name.substr(0, i).ends_with("operator")) {
      for (const std::string_view sign :
           {"<=>", "<<=", ">>=", "->*", "<<", ">>", "<=", ">=", "->", "()", "[]", "<", ">"}) {
        if (!name.substr(i).starts_with(sign)) continue;
        i += sign.size();
        break;
      }
      if (i == name.size()) return;
    }
    const char c = name[i];
    const bool arrow = c == '>' && i > 0 && name[i - 1] == '-';
    if ((c == ')' || c == '>' || c == '}' || c == ']') && !arrow && depth > 0) --depth;
    if (!visit(i, depth)) return;
    if (c == '(' || c == '<' || c == '{' || c == '[') ++depth;
  }
}

bool remove_suffix_of(std::string_view& text, std::initializer_list<std::string_view> suffixes) {
  for (const std::string_view suffix : suffixes) {
    if (!text.ends_with(suffix)) continue;
    text = trim(text.substr(0, text.size() - suffix.size()));
    return true;
  }
  return false;
}

// Where gdb's list of arguments opens. A name has brackets of its own: std::function<void ()>.
size_t find_arguments(std::string_view text) {
  size_t found = kNowhere;
  walk_name(text, [&](size_t i, size_t depth) {
    if (text[i] != '(' || i == 0 || text[i - 1] != ' ') return true;
    const std::string_view inside = trim(text.substr(i + 1, 200));
    const size_t stop = inside.find_first_of(" ,()<>=");
    const bool named = stop != kNowhere && stop > 0 && inside[stop] == '=';
    if (named || (depth == 0 && (inside.starts_with(')') || inside.starts_with("...")))) found = i;
    return found == kNowhere;
  });
  return found;
}

// The text after the list of arguments that `text` begins with. Values hold strings and characters.
std::optional<std::string_view> after_arguments(std::string_view text) {
  size_t depth = 0;
  bool quoted = false;
  for (size_t i = 0; i < text.size(); ++i) {
    const char c = text[i];
    if (c == '\\') {
      ++i;
    } else if (!quoted && c == '\'' && i + 2 < text.size() && text[i + 2] == '\'') {
      i += 2;
    } else if (c == '"') {
      quoted = !quoted;
    } else if (!quoted && c == '(') {
      ++depth;
    } else if (!quoted && c == ')' && --depth == 0) {
      return text.substr(i + 1);
    }
  }
  // A value that was shortened or wrapped may leave a quote or a bracket open.
  for (const std::string_view ending : {") at ", ") from "}) {
    if (const size_t at = text.find(ending); at != kNowhere) return text.substr(at + 1);
  }
  return std::nullopt;
}

// What follows a frame may be prose that begins with "at" or "from", so a path must look like one.
void parse_location(std::string_view text, TextFrame& frame) {
  std::string_view word = take_word(text);
  if (word == "at") {
    text = trim(text);
    const std::string_view file = take_until(text, ':');
    const size_t digits = std::min(text.find_first_not_of(kDigits), text.size());
    const auto line = parse_integer<uint32_t>(text.substr(0, digits));
    if (!line || file.find_first_of("./") == kNowhere) return;
    frame.file = file;
    frame.line = *line;
    text.remove_prefix(digits);
    word = take_word(text);
  }
  if (word != "from") return;
  const std::string_view path = take_word(text);
  if (path.find('/') != kNowhere || path.find(".so") != kNowhere) frame.module = path;
}

std::optional<uint64_t> take_address(std::string_view& text) {
  std::string_view rest = text;
  std::string_view word = take_word(rest);
  if (word.ends_with(':')) word.remove_suffix(1);
  const auto address = word.starts_with("0x") ? parse_integer<uint64_t>(word, 16) : std::nullopt;
  if (address) text = trim(rest);
  return address;
}

// Wrapping and pasting change the amount of space, which must not tell two names apart.
std::string with_single_spaces(std::string_view text) {
  std::string result;
  for (std::string_view word = take_word(text); !word.empty(); word = take_word(text)) {
    if (!result.empty()) result += ' ';
    result += word;
  }
  return result;
}

bool has_paired_brackets(std::string_view text) {
  return std::ranges::count(text, '(') == std::ranges::count(text, ')');
}

// `text` is a name and then its place, which begins before `arguments`.
std::optional<TextFrame> parse_without_arguments(std::string_view text, size_t arguments,
                                                 TextFrame frame) {
  const char* places =
      R"( (?<place>(at ++)?(?<file>[^\s:(]++):(?<line>\d++)(:\d++)?(?!\S)|)"
      R"(from ++(?<module>\S*?(/|\.so|\[)\S*+)|\((?<binary>[^\s+]++(\+\+[^\s+]*+)?)\+0x\w++\)))";
  const auto found = LinePattern::of(places).find_in(text.substr(0, arguments));
  if (!found) return std::nullopt;
  const std::string_view name = text.substr(0, (*found)["place"].data() - text.data());
  frame.function = bare_function_name(name);
  // Without an address, words are more likely prose than a name.
  if (!has_paired_brackets(name) || (!frame.address && trim(name).find(' ') != kNowhere)) {
    return std::nullopt;
  }
  if (frame.function == "??") frame.function.clear();
  frame.line = found->number<uint32_t>("line");
  if (frame.line != 0) frame.file = (*found)["file"];
  frame.module = (*found)[(*found)["module"].empty() ? "binary" : "module"];
  return frame;
}

}  // namespace

std::string bare_function_name(std::string_view symbol) {
  std::string_view name = trim(symbol.substr(0, symbol.find(" [clone ")));
  if (!name.ends_with("@plt")) name = name.substr(0, name.find('@'));
  std::string_view unqualified = name;
  while (remove_suffix_of(unqualified, {"const", "volatile", "&"})) {
  }
  if (!unqualified.ends_with(')')) return with_single_spaces(name);

  size_t parameters = kNowhere;
  size_t start = 0;
  bool in_operator = false;  // operator new, operator unsigned long
  walk_name(unqualified, [&](size_t i, size_t depth) {
    if (depth > 0) return true;
    const std::string_view before = unqualified.substr(0, i);
    const std::string_view after = unqualified.substr(i);
    in_operator = in_operator || after.starts_with("operator ") || after.starts_with("operator<");
    if (after[0] == '(') parameters = i;
    // A space ends the return type, unless it belongs to the function around a lambda.
    if (after[0] == ' ' && !in_operator &&
        !(before.ends_with(')') && after.starts_with(" const"))) {
      start = i + 1;
    }
    return true;
  });
  if (parameters == kNowhere || parameters <= start || unqualified.ends_with("operator()")) {
    return with_single_spaces(name);
  }
  return with_single_spaces(unqualified.substr(start, parameters - start));
}

bool is_plain_frame(std::string_view text) { return take_address(text) && take_word(text) != "in"; }

std::optional<TextFrame> parse_gdb_frame(std::string_view text) {
  TextFrame frame;
  frame.address = take_address(text);
  if (frame.address) take_word(text);
  text = trim(text);
  for (const std::string_view mark : {"<signal handler called>", "<function called from gdb>"}) {
    if (text.starts_with(mark)) return TextFrame{.function = std::string(mark)};
  }
  const size_t arguments = text.starts_with("()") ? 0 : find_arguments(text);
  if (auto placed = parse_without_arguments(text, arguments, frame)) return placed;
  if (arguments == kNowhere) return std::nullopt;
  const std::optional<std::string_view> rest = after_arguments(text.substr(arguments));
  if (!rest) return std::nullopt;
  frame.function = bare_function_name(text.substr(0, arguments));
  if (frame.function == "??") frame.function.clear();
  parse_location(*rest, frame);
  return frame;
}

std::optional<TextFrame> parse_bare_frame(std::string_view text) {
  TextFrame frame;
  frame.address = take_address(text);
  if (!frame.address || take_word(text) != "in" || !has_paired_brackets(text)) return std::nullopt;
  frame.function = bare_function_name(text);
  if (frame.function.empty() || LinePattern::of(R"( (at|from)\b)").find_in(text))
    return std::nullopt;
  if (frame.function == "??") frame.function.clear();
  return frame;
}

std::optional<TextFrame> parse_plain_frame(std::string_view text) {
  TextFrame frame;
  frame.address = take_address(text);
  if (!frame.address) return std::nullopt;
  const std::string spaced = " " + with_single_spaces(text) + " ";
  text = spaced;
  if (text.starts_with(" - 1 ")) text.remove_prefix(4);
  if (const size_t dash = text.rfind(" - "); dash != kNowhere) {
    std::string_view module = trim(text.substr(dash + 3));
    // pt-pmp joins eu-stack's line of source to its frame.
    const size_t blank = module.rfind(' ');
    if (blank != kNowhere && parse_source_line(module.substr(blank), frame)) {
      module = module.substr(0, blank);
    }
    frame.module = module;
    text = text.substr(0, dash);
  } else if (const size_t plus = text.rfind(" + 0x"); plus != kNowhere) {
    const bool in_brackets = text.find('(', plus) == kNowhere && text.ends_with(") ");
    text = text.substr(0, plus);
    if (const size_t open = text.rfind(" ("); in_brackets && open != kNowhere) {
      frame.module = text.substr(open + 2);
      text = text.substr(0, open);
    }
  }
  if (!has_paired_brackets(text)) return std::nullopt;
  frame.function = bare_function_name(text);
  if (frame.function == "n/a" || frame.function.starts_with("??")) frame.function.clear();
  if (frame.module == "n/a") frame.module.clear();
  return frame;
}

bool parse_source_line(std::string_view text, TextFrame& frame) {
  text = trim(text);
  const std::string_view file = take_until(text, ':');
  const auto line = parse_integer<uint32_t>(take_until(text, ':'));
  // A line of a log may end in a time of day.
  std::string_view words = file;
  if (!line || text.find_first_not_of(kDigits) != kNowhere ||
      take_word(words).find_first_of("./") == kNowhere) {
    return false;
  }
  frame.file = file;
  frame.line = *line;
  return true;
}

}  // namespace hotstack
