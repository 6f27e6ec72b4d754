// What DebugInfo finds when it is asked for a name.
#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "os/clock.h"

namespace hotstack {

// It is given a function's mangled name, or else its plain one with its scopes.
using NameTest = std::function<bool(std::string_view)>;

struct InlinedCalls {
  uint64_t count = 0;
  std::vector<std::string> callers;  // that have code of their own, each once
};

enum class Scalar : uint8_t { other, integer, natural, real };

struct MemberPlace {
  uint64_t offset = 0;
  uint64_t size = 0;  // 0 if it was not found
  Scalar scalar = Scalar::other;
  std::string problem;  // to follow the variable's name; empty if its type is not known
};

}  // namespace hotstack
