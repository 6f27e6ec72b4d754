// What is known of the code that Go's compiler makes for this processor.
#pragma once

#include <optional>

#include "unwind/step.h"

namespace hotstack {

// r14, in Go code. It is the thread's own `g` while that is on the system's stack.
inline constexpr unsigned kGoroutineRegister = 14;

std::optional<Step> step_by_go_table(const RawFrame& frame, CodeMap& code, StackReader& stack);

}  // namespace hotstack
