#pragma once

#include <cstdlib>
#include <string_view>

namespace hotstack {

// A variable of our own environment; empty if it is not set.
inline std::string_view environment_value(const char* name) {
  const char* value = std::getenv(name);
  return value != nullptr ? value : "";
}

}  // namespace hotstack
