// Frames that stand for no code: a runtime puts them where a thread entered its compiler.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "profile/frame.h"

namespace hotstack {

// The phase, where it is known, is the callee of the mark that names the method.
inline constexpr std::string_view kInferenceMark = "[type inference]";
inline constexpr std::string_view kLlvmMark = "[LLVM]";
inline constexpr std::string_view kCompilingMark = "[compiling";

// `[compiling solve(::Int64)]`, or `[compiling]` if the method is not known.
inline std::string compiling_mark(const std::string& method) {
  return std::string(kCompilingMark).append(method.empty() ? "" : " ").append(method).append("]");
}

// The reverse. Nothing for any other frame.
inline std::optional<std::string_view> marked_method(const Frame& frame) {
  std::string_view name = frame.function;
  if (!is_language(frame.kind) || !name.starts_with(kCompilingMark) || !name.ends_with(']')) {
    return std::nullopt;
  }
  name.remove_suffix(1);
  name.remove_prefix(kCompilingMark.size());
  return name.empty() ? name : name.substr(1);
}

}  // namespace hotstack
