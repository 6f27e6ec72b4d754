#pragma once

#include <optional>
#include <variant>

#include "capture/registers.h"
#include "profile/stack_table.h"
#include "unwind/code_map.h"
#include "unwind/raw_frame.h"
#include "unwind/stack_reader.h"

namespace hotstack {

// A frame, with what is known of its registers.
struct Cursor {
  CodeAddress code;
  Registers registers;
  Found found = Found::registers;
};

// The caller's frame, or why there is none.
using Step = std::variant<Cursor, StackEnd>;

// One way to find a frame's caller. It answers nothing for a frame that it knows nothing about.
using Stepper = std::optional<Step> (*)(const Cursor& frame, CodeMap& code, StackReader& stack);

// By the module's unwind tables.
std::optional<Step> step_by_table(const Cursor& frame, CodeMap& code, StackReader& stack);
// For the few places that have no table in an ordinary program: stubs and the starts of stacks.
std::optional<Step> step_without_frame(const Cursor& frame, CodeMap& code, StackReader& stack);
// By the frame sizes in a Go program's own table.
std::optional<Step> step_by_go_table(const Cursor& frame, CodeMap& code, StackReader& stack);
// From the end of a signal handler, through the registers that the kernel saved.
std::optional<Step> step_out_of_signal(const Cursor& frame, CodeMap& code, StackReader& stack);
// By the frame pointer, where that cannot skip a caller.
std::optional<Step> step_by_frame_pointer(const Cursor& frame, CodeMap& code, StackReader& stack);
// By reading ahead to where the function returns.
std::optional<Step> step_by_instructions(const Cursor& frame, CodeMap& code, StackReader& stack);
// By searching the stack for the address after a call that can have led to this frame.
std::optional<Step> step_by_scan(const Cursor& frame, CodeMap& code, StackReader& stack);

// By the first of these that answers, in the order of their certainty.
Step step_natively(const Cursor& frame, CodeMap& code, StackReader& stack);

}  // namespace hotstack
