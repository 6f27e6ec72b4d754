#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <tuple>

#include "profile/interned.h"

namespace hotstack {

enum class ModuleId : uint32_t { none = UINT32_MAX };
enum class FrameId : uint32_t {};

// A file of code that some process has loaded.
struct Module {
  std::string path;      // as the target sees it
  std::string build_id;  // in hexadecimal; empty if it has none

  bool operator==(const Module&) const = default;
  size_t hash() const { return hash_of(path, build_id); }
};

// A word of at most eight letters, as a number. The commonest kind is 0.
constexpr uint64_t pack_frame_kind(std::string_view word) {
  uint64_t letters = 0;
  for (const char letter : word) letters = letters << 8 | static_cast<uint8_t>(letter);
  return word == "native" ? 0 : letters;
}

// One of these, or the name of the language whose runtime has named the frame.
enum class FrameKind : uint64_t {
  native = pack_frame_kind("native"),
  unnamed = pack_frame_kind("unnamed"),  // native, without a symbol: it reads module+0xSTART
  kernel = pack_frame_kind("kernel"),
  jit = pack_frame_kind("jit"),  // generated code
};
constexpr FrameKind frame_kind(std::string_view word) { return FrameKind{pack_frame_kind(word)}; }
constexpr bool is_language(FrameKind kind) {
  using enum FrameKind;
  return kind != native && kind != unnamed && kind != kernel && kind != jit;
}

// The frame between a signal's handler and the code that it interrupted, as C libraries call it.
inline constexpr std::string_view kSignalFrame = "__restore_rt";

enum class FrameRole : uint8_t {
  program,
  package,    // of somebody else's, installed beside the language
  library,    // its language's own
  inference,  // of types, by a compiler that runs inside the program
  runtime,    // the plumbing of an interpreter or a virtual machine, as are the rest:
  collector,  // of garbage
  locking,    // it waits for a lock
  scheduler,  // it looks for a task to run
};

constexpr bool is_of_runtime(FrameRole role) { return role >= FrameRole::runtime; }

// How much garbage a runtime lets pile up between collections.
enum class Garbage : uint8_t { none, some_mebibytes, as_much_again, any };

// A function, and a line in it where that is known.
struct Frame {
  std::string function;
  std::string file;
  uint32_t line = 0;
  ModuleId module = ModuleId::none;
  FrameKind kind = FrameKind::native;
  bool inlined = false;  // into the frame that follows it toward the root
  bool guessed = false;  // found by a scan of the stack, where no table or register led to it

  // These follow from the rest, by `classify_frames`, and are not saved.
  FrameRole role = FrameRole::program;
  bool shows_file = false;  // its name alone would not tell it from others
  Garbage garbage = Garbage::none;

  auto identity() const { return std::tie(function, file, line, module, kind, inlined, guessed); }
  bool operator==(const Frame& other) const { return identity() == other.identity(); }
  // On aarch64 the kernel has that code, and its own name for it.
  bool is_of_signal() const {
    return function == kSignalFrame || function == "__kernel_rt_sigreturn";
  }
  size_t hash() const { return hash_of(function, file, line, module, kind, inlined, guessed); }
};

}  // namespace hotstack
