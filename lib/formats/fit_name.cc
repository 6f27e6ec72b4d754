#include "formats/fit_name.h"

#include <algorithm>
#include <array>
#include <vector>

#include "formats/printable.h"

namespace hotstack {
namespace {

// Without what is between the brackets of templates and of Go's generics.
std::string without_type_arguments(std::string_view name) {
  std::string kept;
  int depth = 0;
  for (size_t i = 0; i < name.size(); ++i) {
    const std::string_view before = name.substr(0, i);
    const bool sign =
        before.ends_with('-') || before.ends_with("operator") || before.ends_with("operator<");
    const bool opens = name[i] == '<' || (name[i] == '[' && !before.ends_with('_'));
    if (opens && !sign &&
        (depth > 0 || (i > 0 && !before.ends_with('.') && !before.ends_with(' ')))) {
      if (depth++ == 0) kept += name[i] == '<' ? "<…>" : "[…]";
    } else if (depth == 0) {
      kept += name[i];
    } else if ((name[i] == '>' || name[i] == ']') && !sign) {
      --depth;
    }
  }
  return depth == 0 ? kept : std::string(name);
}

// A clone, a closure or a library's version says nothing without what comes before it.
bool stands_alone(std::string_view part) {
  constexpr std::array<std::string_view, 12> kSuffixes = {
      "cold", "part",   "isra",      "constprop", "llvm",     "lto_priv",
      "func", "gowrap", "deferwrap", "abi",       "operator", "so"};
  const size_t end = part.find_first_of(".0123456789(");
  return !part.empty() && end != 0 && part[0] != '{' &&
         std::ranges::count(kSuffixes, part.substr(0, end)) == 0;
}

// Where `name` can begin, as it loses its packages, namespaces and classes.
std::vector<size_t> scope_starts(std::string_view name) {
  std::vector<size_t> starts = {0};
  // Code without a symbol is named by its file, whose dots part no scopes.
  if (name.starts_with('[') || name.find("+0x") != std::string_view::npos) return starts;
  int depth = 0;
  for (size_t i = 1; i < name.size(); ++i) {
    const char last = name[i - 1];
    if (last == '(' || last == '{' || (i == 1 && last == '<')) ++depth;
    if (last == ')' || last == '}' || (last == '>' && name.substr(i).starts_with("::"))) {
      depth = std::max(depth - 1, 0);
    }
    const bool parts = last == '.' || last == '/' || name.substr(0, i).ends_with("::");
    if (depth == 0 && parts && stands_alone(name.substr(i, 16))) starts.push_back(i);
  }
  return starts;
}

// Where the last word begins, if that is a place in the source: ` (a.py:7)` or ` /srv/a.js:7:1`.
size_t place_start(std::string_view name) {
  const size_t bracket = name.rfind(" (");
  if (name.ends_with(')') && bracket != std::string_view::npos) return bracket;
  const size_t blank = name.rfind(' ');
  if (blank == std::string_view::npos) return name.size();
  const size_t colon = name.find_last_not_of("0123456789");
  return name[colon] == ':' && colon + 1 < name.size() ? blank : name.size();
}

}  // namespace

std::string fit_text(std::string_view text, size_t columns) {
  if (display_width(text) <= columns) return std::string(text);
  return columns < 3 ? "" : std::string(first_columns(text, columns - 1)) + "…";
}

std::string fit_name(std::string_view name, size_t columns) {
  if (columns < 3 || display_width(name) <= columns) return fit_text(name, columns);
  const size_t place = place_start(name);
  std::string bare = without_type_arguments(name.substr(0, place));
  std::string placed = bare + std::string(name.substr(place));
  if (display_width(placed) <= columns) return placed;
  if (display_width(bare) <= columns) return bare;
  const std::vector<size_t> starts = scope_starts(bare);
  const size_t longest = last_columns(bare, columns - 1).size();
  for (const size_t start : starts) {
    if (bare.size() - start <= longest) return "…" + bare.substr(start);
  }
  return fit_text(std::string_view(bare).substr(starts.back()), columns);
}

}  // namespace hotstack
