#pragma once

#include <optional>
#include <variant>

#include "arch/registers.h"
#include "profile/stack_table.h"
#include "unwind/code_map.h"
#include "unwind/raw_frame.h"
#include "unwind/stack_reader.h"

namespace hotstack {

// The caller's frame, or why there is none.
using Step = std::variant<RawFrame, StackEnd>;

// One way to find a frame's caller. It answers nothing for a frame that it knows nothing about.
using Stepper = std::optional<Step> (*)(const RawFrame& frame, CodeMap& code, StackReader& stack);

// By the module's unwind tables.
std::optional<Step> step_by_table(const RawFrame& frame, CodeMap& code, StackReader& stack);
// For the starts of stacks, which often have no table.
std::optional<Step> step_at_start(const RawFrame& frame, CodeMap& code, StackReader& stack);
// From the end of a signal handler, through the registers that the kernel saved.
std::optional<Step> step_out_of_signal(const RawFrame& frame, CodeMap& code, StackReader& stack);
// By whatever else this machine allows: its code, frame pointers, and searches of the stack.
std::optional<Step> step_by_guess(const RawFrame& frame, CodeMap& code, StackReader& stack);

// By the first of these that answers, in the order of their certainty.
Step step_natively(const RawFrame& frame, CodeMap& code, StackReader& stack);

}  // namespace hotstack
