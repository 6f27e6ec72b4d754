#include "runtimes/bash/script.h"

#include <algorithm>

#include "os/parse.h"

namespace hotstack::bash {
namespace {

constexpr size_t kLongestName = 4096;

struct Table {
  Address buckets;
  uint32_t size;
};
struct Bucket {
  Address next, key, variable;
  uint32_t hash;
};
struct Element {
  int64_t index;
  Address value, next, previous;
};

// FNV-1.
uint32_t hash_of_name(std::string_view name) {
  uint32_t hash = 2166136261;
  for (const char letter : name) hash = hash * 16777619 ^ static_cast<uint8_t>(letter);
  return hash;
}

Address variable_named(Reading& reading, const Table& table, uint32_t hash) {
  constexpr int kLongestChain = 256;
  Address next = reading.pointer(table.buckets + (hash & (table.size - 1)) * sizeof(Address));
  for (int i = 0; i < kLongestChain; ++i) {
    const auto bucket = reading.read<Bucket>(next);
    if (!bucket) break;
    if (bucket->hash == hash) return bucket->variable;
    next = bucket->next;
  }
  return {};
}

std::optional<Frame> frame_of(Reading& reading, Address name, Address path) {
  auto function = name == Address{} ? "main" : reading.text(name, kLongestName);
  auto file = reading.text(path, kLongestName);
  if (!function || function->empty() || !file) return std::nullopt;
  return Frame{.function = std::move(*function), .file = std::move(*file), .kind = kBashFrame};
}

Address code_of(const Frame& frame, uint32_t line) {
  return {uint64_t{hash_of_name(frame.function + '\n' + frame.file)} << 32 | line};
}

// The addresses of an array's first values.
std::optional<std::vector<Address>> values_of(Reading& reading, Address head, size_t most) {
  std::vector<Address> values;
  auto element = reading.read<Element>(head);
  for (Address last = head; element && element->next != head && values.size() < most;) {
    const Address next = element->next;
    element = reading.read<Element>(next);
    if (!element || element->previous != last) return std::nullopt;
    values.push_back(element->value);
    last = next;
  }
  return element ? std::optional(values) : std::nullopt;
}

// A subshell numbers the lines of its substitution from the last one on, and nothing tells which
// call it runs in.
bool is_in_long_substitution(Reading& reading, Address variable) {
  struct Input {
    uint64_t type;
    Address name, position;
  };
  const auto input = reading.read<Input>(variable);
  if (!input || !reading.text(input->name, 32).value_or("").ends_with(" substitution"))
    return false;
  // What it has parsed may end with a line break.
  Address at = input->position - 2;
  for (size_t i = 0; i < kLongestName; ++i, at = at - 1) {
    const char letter = reading.read<char>(at).value_or('\0');
    if (letter == '\0' || letter == '\n') return letter == '\n';
  }
  return false;
}

}  // namespace

ScriptReader::ScriptReader(const Layout& layout, const Variables& variables, Reading& reading)
    : layout_(layout),
      variables_(variables),
      names_(head_of_array(reading, "FUNCNAME")),
      files_(head_of_array(reading, "BASH_SOURCE")),
      lines_(head_of_array(reading, "BASH_LINENO")),
      miscounts_lines_(is_in_long_substitution(reading, variables.input)) {}

Address ScriptReader::head_of_array(Reading& reading, std::string_view name) const {
  constexpr uint32_t kIsArray = 4;
  const auto table = reading.read<Table>(
      reading.pointer(reading.pointer(variables_.globals) + layout_.context_table));
  if (!table) return {};
  const Address variable = variable_named(reading, *table, hash_of_name(name));
  const auto attributes = reading.read<uint32_t>(variable + layout_.variable_attributes);
  if ((attributes.value_or(0) & kIsArray) == 0) return {};
  return reading.pointer(reading.pointer(variable + layout_.variable_value) + layout_.array_head);
}

// The variable line_number will not do: bash restores it before it waits for a child. A command
// that has no line of its own takes that of the first one in it. 0 if it is not known.
uint32_t ScriptReader::line_of(Reading& reading, Address command) const {
  enum class Type : uint32_t {
    for_loop,
    case_switch,
    while_loop,
    if_test,
    simple,
    select,
    connection,
    definition,
    until_loop,
    group,
    arithmetic,
    condition,
    arithmetic_for,
    subshell
  };
  constexpr int kDeepestCommand = 256;
  constexpr uint64_t kFirstCommand = 8;
  for (int depth = 0; depth < kDeepestCommand; ++depth) {
    const auto type = reading.read<Type>(command);
    if (!type) break;
    const Address value = reading.pointer(command + layout_.command_value);
    const auto line = [&](uint32_t offset) {
      return std::max(reading.read<int32_t>(value + offset).value_or(0), 0);
    };
    switch (*type) {
      case Type::simple:
        return line(layout_.simple_line);
      case Type::for_loop:
      case Type::select:
      case Type::arithmetic_for:
        return line(layout_.for_line);
      case Type::case_switch:
        return line(layout_.case_line);
      case Type::arithmetic:
        return line(layout_.arithmetic_line);
      case Type::condition:
        return line(layout_.condition_line);
      case Type::subshell:
        return line(layout_.subshell_line);
      case Type::while_loop:
      case Type::until_loop:
      case Type::if_test:
      case Type::connection:
      case Type::group:
        // It may still be opening the files to which it is redirected.
        if (reading.pointer(command + layout_.command_value - sizeof(Address)) != Address{})
          return 0;
        command = reading.pointer(value + kFirstCommand);
        break;
      default:
        return 0;
    }
  }
  return 0;
}

bool ScriptReader::is_at_prompt(Reading& reading) const {
  return reading.read<int32_t>(variables_.interactive).value_or(0) != 0 &&
         values_of(reading, files_, 1).value_or(std::vector<Address>{}).empty();
}

std::optional<std::vector<ScriptCall>> ScriptReader::walk(Reading& reading,
                                                          const Registers& registers,
                                                          size_t most) const {
  const auto names = values_of(reading, names_, most + 1);
  const auto files = values_of(reading, files_, most + 1);
  const auto lines = values_of(reading, lines_, most + 1);
  if (!names || !files || !lines) return std::nullopt;
  // They grow and shrink one after the other.
  if (names->size() != files->size() || names->size() != lines->size()) return std::nullopt;

  // A shell that runs on changes its calls faster than their lines can be read.
  const bool is_held = registers.get(kProgramCounter).has_value();
  uint32_t line = line_of(reading, reading.pointer(variables_.command));
  // A trap's text counts its own lines, and nothing tells which call it runs in. It is the one at
  // line 1, if there is one.
  const bool in_trap = reading.read<int32_t>(variables_.running_trap).value_or(0) != 0;
  const auto is_first = [&](Address number) { return reading.text(number, 16) == "1"; };
  const bool has_lines = is_held && !miscounts_lines_ &&
                         (!in_trap || line == 1 || std::ranges::any_of(*lines, is_first));
  std::vector<ScriptCall> calls;
  const auto add = [&](Address function, Address file) {
    const auto frame = frame_of(reading, function, file);
    const bool has_line = has_lines && !(in_trap && line == 1);
    if (frame) calls.push_back({{code_of(*frame, has_line ? line : 0), function, file.value}});
    return frame.has_value();
  };
  for (size_t i = 0; i < names->size(); ++i) {
    const auto caller = parse_integer<uint32_t>(reading.text((*lines)[i], 16).value_or(""));
    if (!caller || !add((*names)[i], (*files)[i])) return std::nullopt;
    line = *caller;
  }
  // A script's file is called from line 0. Commands from elsewhere are in none of the arrays.
  const bool from_file = !calls.empty() && line == 0;
  if (!from_file && reading.read<int32_t>(variables_.interactive) == 0 &&
      !add({}, reading.pointer(variables_.arguments))) {
    return std::nullopt;
  }
  if (!calls.empty()) calls.back().enters_loop = true;
  return calls;
}

std::optional<Frame> ScriptReader::name(Reading& reading, const CallSite& site) const {
  auto frame = frame_of(reading, site.position, {site.detail});
  if (!frame || code_of(*frame, line_in(site)) != site.code) return std::nullopt;
  frame->line = line_in(site);
  return frame;
}

}  // namespace hotstack::bash
