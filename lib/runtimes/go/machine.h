// What is known of the code that Go's compiler makes for this processor.
#pragma once

#include <optional>

#include "unwind/step.h"

namespace hotstack {

// In Go code. It is the thread's own `g` while that is on the system's stack.
inline constexpr unsigned kGoroutineRegister = by_machine(14U, 28U);

// By distances from a frame's stack pointer.
struct GoFrameSlots {
  uint64_t return_address = 0;
  uint64_t caller = 0;     // its stack pointer
  uint64_t arguments = 0;  // those that the function keeps beyond a call
};
GoFrameSlots slots_of(const FrameShape& shape);

std::optional<Step> step_by_go_table(const RawFrame& frame, CodeMap& code, StackReader& stack);

}  // namespace hotstack
