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
  uint32_t old_minor = 0;  // before 3.11, as told by the functions that it has; 0 before 3.8
};

// Where one CPython keeps what we read. Numbers are offsets in the structure of that name.
struct Layout {
  Variables variables;
  uint32_t minor = 0;
  // What a free-threaded build adds to the start of every object.
  uint64_t wider = 0;
  uint64_t first_interpreter = 0;  // in _PyRuntime
  struct {
    uint64_t next, first_thread;
    uint64_t gil;  // a pointer; before 3.12 the lock itself, and in _PyRuntime
    uint64_t modules;
  } interpreter{};
  struct {
    uint64_t next, interpreter;
    uint64_t id;     // the kernel's, from 3.11
    uint64_t ident;  // its pthread_t
    uint64_t frame;  // in 3.11 and 3.12 a _PyCFrame, which leads to it
    uint64_t chunk;  // of the stack of frames; that stack's top and limit follow
    uint64_t size;   // from 3.13
  } thread{};
  struct {
    uint64_t previous, code, instruction, owner;
    uint64_t copy;  // which copy of the instructions it runs, in a free-threaded 3.14
  } frame{};
  struct {
    uint64_t file, name, lines, first_line, instructions;
    uint64_t copies;
  } code{};
  uint64_t ascii_header = 0;
  uint64_t unicode_header = 0;

  // Before 3.11 a frame is an object, and has a native call of the interpreter to itself.
  bool has_frame_objects() const { return minor < 11; }
  uint64_t object_type() const { return 8 + wider; }
  // Where the members of an object begin. One of variable size has its length there.
  uint64_t object_body() const { return 16 + wider; }
  // A freed object keeps its type, but its count of references is zero or an allocator's pointer.
  bool is_live(std::string_view object) const;

  // How much of each structure holds all of the above.
  size_t thread_size() const;
  size_t frame_size() const;
  size_t code_size() const;
};

// The same in every version and build that we read.
inline constexpr size_t kGilHolder = 8;
inline constexpr size_t kGilLocked = 16;
inline constexpr size_t kGilSwitches = 24;
inline constexpr size_t kGilCondition = 32;
inline constexpr size_t kGilMutex = 80;
inline constexpr size_t kGilSize = by_machine(208, 224);

// The layout, or what kind of Python this is that it has none: "Python 3.15".
std::variant<Layout, std::string> read_layout(const Variables& variables,
                                              const TargetMemory& memory);

}  // namespace hotstack::python
