#include "runtimes/python/layout.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>

namespace hotstack::python {
namespace {

constexpr Layout k38{.first_interpreter = 32,
                     .interpreter = {.next = 0, .first_thread = 8, .gil = 1152, .modules = 56},
                     .thread = {.next = 8, .interpreter = 16, .ident = 176, .frame = 24},
                     .frame = {.previous = 24, .code = 32, .instruction = 104},
                     .code = {.file = 104, .name = 112, .lines = 120, .first_line = 40},
                     .ascii_header = 48};

constexpr Layout k39{.first_interpreter = 32,
                     .interpreter = {.next = 0, .first_thread = 8, .gil = 352, .modules = 856},
                     .thread = k38.thread,
                     .frame = k38.frame,
                     .code = k38.code,
                     .ascii_header = 48};

constexpr Layout k310{.first_interpreter = 32,
                      .interpreter = k39.interpreter,
                      .thread = k38.thread,
                      .frame = {.previous = 24, .code = 32, .instruction = 96},
                      .code = k38.code,
                      .ascii_header = 48};

constexpr Layout k311{
    .first_interpreter = 40,
    .interpreter = {.next = 0, .first_thread = 16, .gil = 360, .modules = 888},
    .thread = {.next = 8, .interpreter = 16, .id = 160, .ident = 152, .frame = 56, .chunk = 296},
    .frame = {.previous = 48, .code = 32, .instruction = 56, .owner = 69},
    .code = {.file = 112, .name = 128, .lines = 136, .first_line = 72, .instructions = 184},
    .ascii_header = 48};

constexpr Layout k312{
    .first_interpreter = 40,
    .interpreter = {.next = 0, .first_thread = 72, .gil = 384, .modules = 944},
    .thread = {.next = 8, .interpreter = 16, .id = 144, .ident = 136, .frame = 56, .chunk = 232},
    .frame = {.previous = 8, .code = 0, .instruction = 56, .owner = 70},
    .code = {.file = 112, .name = 128, .lines = 136, .first_line = 68, .instructions = 192},
    .ascii_header = 40};

// From 3.13, _PyRuntime begins with a table of offsets, which changes with each minor version.
// These are the places in that table.
constexpr Layout k313Table{
    .first_interpreter = 40,
    .interpreter = {.next = 64, .first_thread = 72, .gil = 112, .modules = 88},
    .thread = {.next = 168,
               .interpreter = 176,
               .id = 200,
               .ident = 192,
               .frame = 184,
               .chunk = 208,
               .size = 152},
    .frame = {.previous = 232, .code = 240, .instruction = 248, .owner = 264},
    .code = {.file = 280, .name = 296, .lines = 304, .first_line = 312, .instructions = 344},
    .ascii_header = 560};

constexpr Layout k314Table{
    .first_interpreter = 40,
    .interpreter = {.next = 64, .first_thread = 72, .gil = 120, .modules = 96},
    .thread = {.next = 192,
               .interpreter = 200,
               .id = 224,
               .ident = 216,
               .frame = 208,
               .chunk = 232,
               .size = 176},
    .frame = {.previous = 256, .code = 264, .instruction = 272, .owner = 288},
    .code = {.file = 320, .name = 336, .lines = 344, .first_line = 352, .instructions = 384},
    .ascii_header = 640};

constexpr std::array kLayouts{k38, k39, k310, k311, k312, k313Table, k314Table};

constexpr size_t kTableSize = 648;
constexpr size_t kTableVersion = 8;
constexpr size_t kTableFreeThreaded = 16;
constexpr size_t k314TableCopy = 304;
constexpr size_t k314TableCopies = 392;

std::optional<Layout> look_up(Layout layout, std::string_view table) {
  bool sound = true;
  const auto resolve = [&](uint64_t most, auto&... places) {
    ((places = value_in<uint64_t>(table, places).value_or(UINT64_MAX)), ...);
    sound = sound && ((places <= most) && ...);
  };
  auto& interpreter = layout.interpreter;
  resolve(1 << 20, layout.first_interpreter, interpreter.next, interpreter.first_thread,
          interpreter.gil, interpreter.modules);
  auto& thread = layout.thread;
  resolve(1024, thread.next, thread.interpreter, thread.id, thread.ident, thread.frame,
          thread.chunk);
  resolve(1 << 16, thread.size);
  auto& frame = layout.frame;
  resolve(256, frame.previous, frame.code, frame.instruction, frame.owner, layout.ascii_header);
  auto& code = layout.code;
  resolve(512, code.file, code.name, code.lines, code.first_line, code.instructions);
  if (value_in<uint64_t>(table, kTableFreeThreaded) != 0U) layout.wider = 16;
  if (layout.wider != 0 && layout.minor == 14) {
    frame.copy = k314TableCopy;
    code.copies = k314TableCopies;
    resolve(512, frame.copy, code.copies);
  }
  return sound ? std::optional(layout) : std::nullopt;
}

}  // namespace

bool Layout::is_live(std::string_view object) const {
  if (wider == 0) return value_in<uint32_t>(object).value_or(0) != 0;
  // One count is its owning thread's. The other is shared, and has two flags below it.
  return value_in<uint32_t>(object, 12).value_or(0) != 0 ||
         value_in<int64_t>(object, 16).value_or(0) > 3;
}

size_t Layout::thread_size() const {
  return std::max({thread.next, thread.interpreter, thread.id, thread.ident, thread.frame,
                   thread.chunk + 16}) +
         8;
}

size_t Layout::frame_size() const {
  return std::max(
      {frame.previous + 8, frame.code + 8, frame.instruction + 8, frame.owner + 1, frame.copy + 4});
}

size_t Layout::code_size() const {
  return std::max({object_body(), code.file, code.name, code.lines, code.first_line}) + 8;
}

std::variant<Layout, std::string> read_layout(const Variables& variables,
                                              const TargetMemory& memory) {
  const bool old = variables.version == Address{};
  if (old && variables.old_minor == 0) return "a Python older than 3.8";
  const uint64_t version = old ? 0x030000f0 | variables.old_minor << 16
                               : memory.read<uint64_t>(variables.version).value_or(0);
  const uint64_t major = version >> 24;
  const uint32_t minor = version >> 16 & 0xff;
  if (major == 0 || major > 9) return "a Python that does not tell its version";
  const std::string name = fmt::format("Python {}.{}", major, minor);
  if (major != 3 || minor < 8 || minor > 14) return name;
  // Structures change until the final release.
  if ((version >> 4 & 0xf) != 0xf) return "a pre-release of " + name;

  std::optional<Layout> layout = kLayouts.at(minor - 8);
  layout->minor = minor;
  if (minor >= 13) {
    const std::string table = memory.bytes(variables.runtime, kTableSize);
    const bool genuine =
        table.starts_with("xdebugpy") && value_in<uint64_t>(table, kTableVersion) == version;
    layout = genuine ? look_up(*layout, table) : std::nullopt;
  }
  if (!layout || variables.runtime == Address{}) return "a modified " + name;
  layout->variables = variables;
  layout->unicode_header = layout->ascii_header + (minor <= 11 ? 24 : 16);
  return *layout;
}

}  // namespace hotstack::python
