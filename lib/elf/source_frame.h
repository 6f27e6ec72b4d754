#pragma once

#include <cstdint>
#include <string>

namespace hotstack {

// A place in the source, as a file's tables give it. Any part may be unknown.
struct SourceFrame {
  std::string function;  // a mangled name, or a plain one with its scopes
  std::string file;
  uint32_t line = 0;
};

}  // namespace hotstack
