#include "runtimes/python/layout.h"

#include <fmt/format.h>

#include <algorithm>

namespace hotstack::python {
namespace {

constexpr Layout k311{
    .first_interpreter = 40,
    .interpreter = {.next = 0, .first_thread = 16, .gil = 360},
    .thread = {.next = 8, .interpreter = 16, .id = 160, .frame = 56, .chunk = 296},
    .frame = {.previous = 48, .code = 32, .instruction = 56, .owner = 69},
    .code = {.file = 112, .name = 128, .lines = 136, .first_line = 72, .instructions = 184},
    .ascii_header = 48};

constexpr Layout k312{
    .first_interpreter = 40,
    .interpreter = {.next = 0, .first_thread = 72, .gil = 384},
    .thread = {.next = 8, .interpreter = 16, .id = 144, .frame = 56, .chunk = 232},
    .frame = {.previous = 8, .code = 0, .instruction = 56, .owner = 70},
    .code = {.file = 112, .name = 128, .lines = 136, .first_line = 68, .instructions = 192},
    .ascii_header = 40};

// From 3.13, _PyRuntime begins with a table of offsets, which changes with each minor version.
// These are the places in that table.
constexpr Layout k313Table{
    .first_interpreter = 40,
    .interpreter = {.next = 64, .first_thread = 72, .gil = 112},
    .thread = {.next = 168, .interpreter = 176, .id = 200, .frame = 184, .chunk = 208},
    .frame = {.previous = 232, .code = 240, .instruction = 248, .owner = 264},
    .code = {.file = 280, .name = 296, .lines = 304, .first_line = 312, .instructions = 344},
    .ascii_header = 560};

constexpr Layout k314Table{
    .first_interpreter = 40,
    .interpreter = {.next = 64, .first_thread = 72, .gil = 120},
    .thread = {.next = 192, .interpreter = 200, .id = 224, .frame = 208, .chunk = 232},
    .frame = {.previous = 256, .code = 264, .instruction = 272, .owner = 288},
    .code = {.file = 320, .name = 336, .lines = 344, .first_line = 352, .instructions = 384},
    .ascii_header = 640};

constexpr size_t kTableSize = 648;
constexpr size_t kTableVersion = 8;
constexpr size_t kTableFreeThreaded = 16;

std::optional<Layout> look_up(Layout layout, std::string_view table) {
  bool sound = true;
  const auto resolve = [&](uint64_t most, auto&... places) {
    ((places = value_in<uint64_t>(table, places).value_or(UINT64_MAX)), ...);
    sound = sound && ((places <= most) && ...);
  };
  auto& interpreter = layout.interpreter;
  resolve(1 << 20, layout.first_interpreter, interpreter.next, interpreter.first_thread,
          interpreter.gil);
  auto& thread = layout.thread;
  resolve(1024, thread.next, thread.interpreter, thread.id, thread.frame, thread.chunk);
  auto& frame = layout.frame;
  resolve(256, frame.previous, frame.code, frame.instruction, frame.owner, layout.ascii_header);
  auto& code = layout.code;
  resolve(512, code.file, code.name, code.lines, code.first_line, code.instructions);
  return sound ? std::optional(layout) : std::nullopt;
}

}  // namespace

size_t Layout::thread_size() const {
  return std::max({thread.next, thread.interpreter, thread.id, thread.frame, thread.chunk + 16}) +
         8;
}

size_t Layout::frame_size() const {
  return std::max({frame.previous + 8, frame.code + 8, frame.instruction + 8, frame.owner + 1});
}

size_t Layout::code_size() const {
  return std::max({kObjectLength, code.file, code.name, code.lines, code.first_line}) + 8;
}

std::variant<Layout, std::string> read_layout(const Variables& variables,
                                              const TargetMemory& memory) {
  if (variables.version == Address{}) return "a Python older than 3.11";
  const uint64_t version = memory.read<uint64_t>(variables.version).value_or(0);
  const uint64_t major = version >> 24;
  const uint32_t minor = version >> 16 & 0xff;
  if (major == 0 || major > 9) return "a Python that does not tell its version";
  const std::string name = fmt::format("Python {}.{}", major, minor);
  if (major != 3 || minor < 11 || minor > 14) return name;
  // Structures change until the final release.
  if ((version >> 4 & 0xf) != 0xf) return "a pre-release of " + name;

  std::optional<Layout> layout = minor == 11 ? k311 : k312;
  if (minor >= 13) {
    const std::string table = memory.bytes(variables.runtime, kTableSize);
    const bool genuine =
        table.starts_with("xdebugpy") && value_in<uint64_t>(table, kTableVersion) == version;
    if (genuine && value_in<uint64_t>(table, kTableFreeThreaded) != 0U) {
      return "a free-threaded " + name;
    }
    layout = genuine ? look_up(minor == 13 ? k313Table : k314Table, table) : std::nullopt;
  }
  if (!layout || variables.runtime == Address{}) return "a modified " + name;
  layout->variables = variables;
  layout->minor = minor;
  layout->unicode_header = layout->ascii_header + (minor == 11 ? 24 : 16);
  return *layout;
}

}  // namespace hotstack::python
