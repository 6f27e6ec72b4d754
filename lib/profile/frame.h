#pragma once

#include <cstdint>
#include <string>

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

enum class FrameKind : uint8_t {
  native,
  unnamed,  // native code without a symbol: `function` reads module+0xSTART
  kernel,
  jit,  // generated code
  // As the language's runtime names them:
  java,  // `function` reads pkg.Class.method
  julia,
  python,
};

// A function, and a line in it where that is known.
struct Frame {
  std::string function;
  std::string file;
  uint32_t line = 0;
  ModuleId module = ModuleId::none;
  FrameKind kind = FrameKind::native;
  bool inlined = false;  // into the frame that follows it toward the root
  bool guessed = false;  // found by a scan of the stack, where no table or register led to it

  bool operator==(const Frame&) const = default;
  size_t hash() const { return hash_of(function, file, line, module, kind, inlined, guessed); }
};

}  // namespace hotstack
