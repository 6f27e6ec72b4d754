#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <variant>

#include "runtimes/target_memory.h"

namespace hotstack::python {

// The variables that every build exports, even a stripped one.
struct Variables {
  Address runtime;  // _PyRuntime
  Address version;  // Py_Version; null before 3.11
  Address code_type;
  Address bytes_type;
};

// Where one CPython keeps what we read. Numbers are offsets in the structure of that name.
struct Layout {
  Variables variables;
  uint32_t minor = 0;
  uint64_t first_interpreter = 0;  // in _PyRuntime
  struct {
    uint64_t next, first_thread;
    uint64_t gil;  // a pointer; in 3.11 the lock itself, and in _PyRuntime
  } interpreter{};
  struct {
    uint64_t next, interpreter, id;
    uint64_t frame;  // before 3.13 a _PyCFrame, which leads to it
    uint64_t chunk;  // of the stack of frames; that stack's top and limit follow
  } thread{};
  struct {
    uint64_t previous, code, instruction, owner;
  } frame{};
  struct {
    uint64_t file, name, lines, first_line, instructions;
  } code{};
  uint64_t ascii_header = 0;
  uint64_t unicode_header = 0;

  // How much of each structure holds all of the above.
  size_t thread_size() const;
  size_t frame_size() const;
  size_t code_size() const;
};

// The same in every version and build that we read.
inline constexpr size_t kObjectType = 8;
inline constexpr size_t kObjectLength = 16;
inline constexpr size_t kGilHolder = 8;
inline constexpr size_t kGilLocked = 16;
inline constexpr size_t kGilSize = 208;

// The layout, or what kind of Python this is that it has none: "Python 3.15".
std::variant<Layout, std::string> read_layout(const Variables& variables,
                                              const TargetMemory& memory);

}  // namespace hotstack::python
