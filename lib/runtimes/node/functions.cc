#include "runtimes/node/functions.h"

#include <fmt/format.h>

#include <algorithm>
#include <charconv>

namespace hotstack::nodejs {
namespace {

constexpr size_t kLongestName = 256;
constexpr size_t kLongestPath = 1024;
constexpr size_t kLongestSource = 64 << 20;
constexpr size_t kMostLines = 4 << 20;
constexpr size_t kMostScripts = 20000;

// The fields of a Script, and of a DebugInfo.
constexpr uint64_t kSource = 8;
constexpr uint64_t kScriptName = 16;
constexpr uint64_t kLineOffset = 24;
constexpr uint64_t kScriptId = 64;
constexpr uint64_t kDebuggedScript = 24;

void index_source(const Heap& heap, Object source, Script& script) {
  std::vector<int32_t> starts{0};
  int32_t at = 0;
  char16_t previous = 0;
  const bool read = heap.read_string(source, kLongestSource, [&](std::u16string_view piece) {
    for (const char16_t unit : piece) {
      if (previous == ']' && (unit == '(' || unit == ':') && script.key_ends.size() < kMostLines)
        script.key_ends.push_back(at);
      ++at;
      if (unit == '\n' && previous == '\r') {
        starts.back() = at;
      } else if (unit == '\n' || unit == '\r' || unit == 0x2028 || unit == 0x2029) {
        if (starts.size() < kMostLines) starts.push_back(at);
      }
      previous = unit;
    }
  });
  if (read && at != kLongestSource && starts.size() != kMostLines)
    script.line_starts = std::move(starts);
}

// An ECMAScript module is named by its URL.
std::string path_of(std::string_view name) {
  constexpr std::string_view kScheme = "file://";
  if (!name.starts_with(kScheme)) return std::string(name.empty() ? "<eval>" : name);
  std::string path;
  for (size_t i = kScheme.size(); i < name.size(); ++i) {
    uint8_t byte = 0;
    const char* digits = name.data() + i + 1;
    const bool escaped = name[i] == '%' && i + 2 < name.size() &&
                         std::from_chars(digits, digits + 2, byte, 16).ptr == digits + 2;
    path += escaped ? static_cast<char>(byte) : name[i];
    if (escaped) i += 2;
  }
  return path;
}

struct Declaration {
  std::string name;
  std::string inferred_name;  // by V8, from an assignment
  int32_t start = -1;
  int32_t end = INT32_MAX;
};

// A ScopeInfo has two slots for each variable that closures see, then the function's two names.
Declaration declaration_in(const Heap& heap, Object scope) {
  constexpr uint64_t kMostListedNames = 75;  // more are in a table, which takes one slot
  const auto slot = [&](uint64_t index) { return heap.word(scope, (index + 1) * kTaggedSize); };
  const auto count = static_cast<uint32_t>(small_integer(slot(2)).value_or(0));
  const uint64_t name = heap.layout.scope.locals + count + (count < kMostListedNames ? count : 1);
  const uint64_t position = heap.layout.scope.position_first ? 3 : name + 3;
  const std::string own = heap.text_of(heap.object(slot(name)), kLongestName);
  return {own, own.empty() ? heap.text_of(heap.object(slot(name + 2)), kLongestName) : "",
          small_integer(slot(position)).value_or(-1),
          small_integer(slot(position + 1)).value_or(INT32_MAX)};
}

}  // namespace

uint32_t Script::line_of(int32_t character) const {
  if (character < 0 || line_starts.empty()) return 0;
  const auto passed = std::ranges::upper_bound(line_starts, character) - line_starts.begin();
  return static_cast<uint32_t>(std::max<int64_t>(first_line + passed - 1, 0));
}

bool Script::follows_computed_key(int32_t start) const {
  constexpr int64_t kLongestGap = std::string_view(": async function ").size();
  const auto after = std::ranges::upper_bound(key_ends, start);
  return after != key_ends.begin() && int64_t{start} - after[-1] <= kLongestGap;
}

Frame Function::frame_at(int32_t character) const {
  if (!script) return {.function = name, .kind = kJavaScriptFrame};
  return {.function = name,
          .file = script->file,
          .line = start <= character && character <= end ? script->line_of(character) : 0,
          .kind = kJavaScriptFrame};
}

std::shared_ptr<const Script> Functions::script_of(Object script, Evidence& evidence) {
  const auto id = evidence.read<Tagged>(heap_.memory, script.address + kScriptId);
  const std::pair key(id, path_of(heap_.text_of(heap_.field(script, kScriptName), kLongestPath)));
  if (const auto known = scripts_.find(key); known != scripts_.end()) return known->second;
  const int32_t offset = small_integer(heap_.word(script, kLineOffset)).value_or(0);
  const Tagged source = heap_.word(script, kSource);
  auto read = std::make_shared<Script>(Script{key.second, std::min(offset, INT32_MAX - 1) + 1});
  index_source(heap_, heap_.object(source), *read);
  if (heap_.word(script, kSource) != source) return nullptr;
  if (scripts_.size() >= kMostScripts || lines_ > kMostLines) {
    scripts_.clear();
    lines_ = 0;
  }
  lines_ += read->line_starts.size() + read->key_ends.size();
  return scripts_[key] = read;
}

std::optional<Function> Functions::read(Object shared, Evidence& evidence) {
  const Layout& layout = heap_.layout;
  if (shared.type != layout.type.shared) return std::nullopt;
  const auto field = [&](uint64_t offset) {
    return heap_.object(evidence.read<Tagged>(heap_.memory, shared.address + offset));
  };
  const Object scope = field(layout.shared.scope);
  Object script = field(layout.shared.script);
  if (script && script.type == layout.type.debug_info)
    script = heap_.field(script, kDebuggedScript);
  if (script.type != layout.type.script) {
    std::string name = heap_.text_of(scope, kLongestName);
    return name.empty() ? std::nullopt : std::optional(Function{std::move(name)});
  }
  if (scope.type != layout.type.scope_info) return std::nullopt;

  Function function{"<top level>", script_of(script, evidence)};
  if (!function.script) return std::nullopt;
  const auto number =
      evidence.read<int32_t>(heap_.memory, shared.address + layout.shared.literal_id);
  if (number == 0) return function;
  const Declaration declaration = declaration_in(heap_, scope);
  function.start = declaration.start;
  function.end = declaration.end;
  if (!declaration.name.empty()) {
    function.name = declaration.name;
  } else if (!declaration.inferred_name.empty() &&
             !function.script->follows_computed_key(declaration.start)) {
    // Without a key to go by, V8 infers the name of the object.
    function.name = declaration.inferred_name;
  } else if (number > 1 || declaration.start > 0) {  // or else it is the body of a CommonJS module
    const uint32_t line = function.script->line_of(declaration.start);
    function.name = line == 0 ? "<anonymous>" : fmt::format("<anonymous:{}>", line);
  }
  return function;
}

}  // namespace hotstack::nodejs
