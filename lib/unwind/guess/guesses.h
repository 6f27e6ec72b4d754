// What each machine's folder here does where tables, or registers that they need, are lacking.
#pragma once

#include <optional>

#include "unwind/step.h"

namespace hotstack {

// By reading ahead to where the function returns.
std::optional<Step> step_by_instructions(const RawFrame& frame, CodeMap& code, StackReader& stack);

struct LocatedFramePointer {
  Address value;
  Found found;
};

// /proc does not show a sleeping thread's frame pointer, and the table of a function that keeps
// one may count from there. This finds it on the stack: where the prologue put it, or else, as
// after alloca, at the first return address further up whose call can have led to this function.
// Nothing where that stays in doubt.
std::optional<LocatedFramePointer> search_frame_pointer(const RawFrame& frame,
                                                        const UnwindRule& rule, CodeMap& code,
                                                        StackReader& stack);

// Only for a machine with a link register: out of a function that has its return address there, and
// whose caller's stack pointer is `sp`. /proc does not show that register either.
Step step_by_link(const RawFrame& frame, Address sp, CodeMap& code, StackReader& stack);

}  // namespace hotstack
