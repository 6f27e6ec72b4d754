#include "symbolize/jit/jit_name.h"

#include <fmt/format.h>

#include <algorithm>
#include <optional>

#include "os/parse.h"
#include "symbolize/demangle.h"

namespace hotstack {
namespace {

// Removes `:NUMBER` from the end, and returns the number.
std::optional<uint32_t> take_last_number(std::string_view& text) {
  const size_t colon = text.rfind(':');
  const auto number =
      colon != text.npos ? parse_integer<uint32_t>(text.substr(colon + 1)) : std::nullopt;
  if (number) text = text.substr(0, colon);
  return number;
}

// `JS:*work /app/main.js:12:5`: a kind, a mark for the tier, and where the function begins.
std::optional<Frame> v8_frame(std::string_view name) {
  const std::string_view kind = take_until(name, ':');
  if (kind != "JS" && kind != "LazyCompile" && kind != "Function" && kind != "Script" &&
      kind != "Eval" && kind != "InterpretedFunction") {
    return std::nullopt;
  }
  name.remove_prefix(std::min(name.find_first_not_of("*~^+'"), name.size()));
  auto line = take_last_number(name);
  if (const auto earlier = take_last_number(name)) line = earlier;
  // Both parts may hold blanks, as in `get size /my app/main.js`.
  size_t blank = std::min({name.find(" /"), name.find(" file:"), name.find(" node:")});
  if (blank == name.npos) blank = name.rfind(' ');
  Frame frame{.function = std::string(name.substr(0, blank))};
  if (blank != name.npos) frame.file = name.substr(blank + 1);
  if (frame.function.empty()) {
    frame.function = fmt::format("(anonymous {}:{})", base_name(frame.file), line.value_or(1));
  }
  return frame;
}

// `int pkg.Class.method(long, java.lang.String)`
std::optional<Frame> java_frame(std::string_view name) {
  std::string_view head = name.substr(0, name.find('('));
  if (!name.ends_with(')') || std::ranges::count(head, ' ') != 1) return std::nullopt;
  take_until(head, ' ');
  if (head.find('.') == head.npos) return std::nullopt;
  return Frame{.function = std::string(head)};
}

}  // namespace

Frame jit_frame(std::string_view name) {
  auto frame = v8_frame(name);
  if (!frame) frame = java_frame(name);
  if (!frame) frame = Frame{.function = name.starts_with('_') ? demangle(name) : std::string(name)};
  frame->kind = FrameKind::jit;
  return std::move(*frame);
}

}  // namespace hotstack
