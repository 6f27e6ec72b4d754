#include "probe/place.h"

#include <fmt/format.h>

#include <algorithm>
#include <cctype>

#include "capture/perf/breakpoints.h"
#include "os/error.h"
#include "os/parse.h"
#include "symbolize/demangle.h"

namespace hotstack::probe {
namespace {

bool is_in_identifier(char c) {
  return std::isalnum(static_cast<unsigned char>(c)) != 0 || c == '_' || (c & 0x80) != 0;
}

std::optional<uint64_t> parse_number(std::string_view text) {
  return parse_integer<uint64_t>(text, text.starts_with("0x") ? 16 : 10);
}

std::optional<uint64_t> take_number_after(std::string_view& text, char sign) {
  const size_t at = text.rfind(sign);
  const auto number = at == text.npos ? std::nullopt : parse_number(text.substr(at + 1));
  if (number) text = text.substr(0, at);
  return number;
}

std::string without_blanks(std::string_view text) {
  std::string kept(text);
  std::erase(kept, ' ');
  return kept;
}

// `Cache::get` for `Cache<int>::get`, Go's `main.get[...]` and Rust's `<Cache as Store>::get`.
std::string without_generics(std::string_view name) {
  std::string kept;
  int depth = name.starts_with('<') ? -1 : 0;
  for (size_t at = 0; at < name.size(); ++at) {
    if (depth == 0 && name.substr(at).starts_with("operator")) return kept.append(name.substr(at));
    if (depth == 0 && name.substr(at).starts_with(" as ")) depth = 1;
    if (name[at] == '<' || name[at] == '[') {
      ++depth;
    } else if (name[at] == '>' || name[at] == ']') {
      depth = std::max(depth - 1, 0);
    } else if (depth == 0) {
      kept += name[at];
    }
  }
  return kept;
}

// The last word outside brackets.
std::string identifier_of(std::string_view name) {
  if (name.find("operator") != name.npos) return "";
  name = without_clone_suffix(name);
  if (name.ends_with("const") && name.find(')') != name.npos) name.remove_suffix(5);
  std::string_view last;
  int depth = 0;
  for (size_t at = 0; at < name.size(); ++at) {
    if (std::string_view("(<[{").find(name[at]) != name.npos) ++depth;
    if (std::string_view(")>]}").find(name[at]) != name.npos) --depth;
    if (depth != 0 || !is_in_identifier(name[at])) continue;
    const bool goes_on = at > 0 && is_in_identifier(name[at - 1]);
    last = goes_on ? std::string_view(last.data(), last.size() + 1) : name.substr(at, 1);
  }
  return std::string(last);
}

}  // namespace

Place parse_place(const ProbeRequest& request) {
  std::string_view text = trim(request.place);
  const auto refuse = [&](std::string_view why) {
    return UsageError(fmt::format("'{}' {}", request.place, why));
  };
  Place place{.length = take_number_after(text, ':')};
  if (place.length && !request.writes) {
    throw refuse("is no function; name one, as handle, Cache::get or util.c:parse");
  }
  if (place.length && (*place.length == 0 || *place.length > 8 * kMostBreakpoints)) {
    throw refuse(fmt::format("has a length that cannot be watched; give 1 to {} bytes",
                             8 * kMostBreakpoints));
  }
  if (!text.empty() && std::isdigit(static_cast<unsigned char>(text[0])) != 0 &&
      text.find_first_of(":+") == text.npos) {
    place.offset = text.starts_with("0x") ? parse_number(text) : std::nullopt;
    if (!place.offset) throw refuse("is neither a name nor an address, as 0x7f3a12c04010");
    return place;
  }
  place.offset = take_number_after(text, '+');
  if (const size_t colon = text.find(':'); colon != text.npos && text.substr(colon, 2) != "::") {
    place.file = take_until(text, ':');
  }
  if (text.starts_with("::")) text.remove_prefix(2);
  if (text.empty()) throw refuse("lacks a name");
  place.name = text;
  return place;
}

NamePattern::NamePattern(std::string_view name)
    : text_(name), name_(without_blanks(name)), identifier_(identifier_of(name)) {}

Match NamePattern::match_spelling(std::string_view spelling) const {
  const std::string whole = without_blanks(spelling);
  if (!whole.ends_with(name_)) return Match::none;
  if (whole.size() == name_.size()) return Match::whole;
  const char before = whole[whole.size() - name_.size() - 1];
  return before == ':' || before == '.' || before == '/' ? Match::without_scopes : Match::none;
}

Match NamePattern::match(std::string_view symbol) const {
  if (symbol.find(identifier_) == symbol.npos) return Match::none;
  if (symbol == name_ || without_clone_suffix(symbol) == name_) return Match::whole;
  const std::string name = demangle(symbol);
  const Match plain = std::min(match_spelling(name), match_spelling(without_generics(name)));
  if (plain != Match::none || name_.find('(') == std::string::npos) return plain;
  return match_spelling(demangle_with_parameters(symbol));
}

bool NamePattern::resembles(std::string_view symbol) const {
  constexpr size_t kShortest = 4;
  if (identifier_.size() < kShortest) return false;
  return symbol.find(identifier_) != symbol.npos || is_typo_of(symbol, name_);
}

}  // namespace hotstack::probe
