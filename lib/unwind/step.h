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
// For the few places that have no table in an ordinary program: stubs and the starts of stacks.
std::optional<Step> step_without_frame(const RawFrame& frame, CodeMap& code, StackReader& stack);
// From the end of a signal handler, through the registers that the kernel saved.
std::optional<Step> step_out_of_signal(const RawFrame& frame, CodeMap& code, StackReader& stack);
// By the frame pointer, where that cannot skip a caller.
std::optional<Step> step_by_frame_pointer(const RawFrame& frame, CodeMap& code, StackReader& stack);
// By reading ahead to where the function returns.
std::optional<Step> step_by_instructions(const RawFrame& frame, CodeMap& code, StackReader& stack);
// By searching the stack for the address after a call that can have led to this frame.
std::optional<Step> step_by_scan(const RawFrame& frame, CodeMap& code, StackReader& stack);

// By the first of these that answers, in the order of their certainty.
Step step_natively(const RawFrame& frame, CodeMap& code, StackReader& stack);

}  // namespace hotstack
