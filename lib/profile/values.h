// The arguments and local variables of a stack's frames. A profile has them only if they were asked
// for, since they can hold secrets.
#pragma once

#include <sys/types.h>

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "profile/frame.h"

namespace hotstack {

struct NamedValue {
  std::string name;
  std::string type;
  std::string value;  // as people read it: `42`, `"text"`, `{x = 1, y = 2}`
  std::string lack;   // why there is no value: one of the words below
  bool argument = false;
  bool read_later = false;  // at least in part, when its thread may have moved on

  bool operator==(const NamedValue&) const = default;
};

// The compiler has kept no value there.
inline constexpr std::string_view kOptimizedOut = "optimized out";
// It has one, in a place that could not be read, such as a register of a sleeping thread.
inline constexpr std::string_view kUnavailable = "unavailable";
// Its memory still holds whatever was there before.
inline constexpr std::string_view kNotYetDeclared = "not yet declared";

// Why a frame has no variables, where another build of the program would have them.
inline constexpr std::string_view kNoDebugInformation = "no debug information";
inline constexpr std::string_view kNoVariablesInIt = "its debug information has no variables";

struct FrameValues {
  FrameId frame{};
  std::string function;  // the frame's
  std::string lack;      // why some or all of its variables are not listed
  std::vector<NamedValue> variables;

  bool operator==(const FrameValues&) const = default;
};

struct StackValues {
  pid_t tid = 0;                    // 0 for a task that is on no thread
  uint64_t task = 0;                // its id then
  std::vector<FrameValues> frames;  // innermost first

  bool operator==(const StackValues&) const = default;
};

}  // namespace hotstack
