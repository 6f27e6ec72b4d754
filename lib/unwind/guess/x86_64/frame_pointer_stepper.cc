#include "arch/code_patterns.h"
#include "unwind/guess/x86_64/steppers.h"
#include "unwind/return_slot.h"

namespace hotstack {

std::optional<Step> step_by_frame_pointer(const RawFrame& frame, CodeMap& code,
                                          StackReader& stack) {
  const auto slot = slot_by_frame_pointer(frame, code, stack);
  if (!slot) return std::nullopt;
  // A function that keeps no frame pointer leaves its caller's in the register, and following that
  // would drop the caller. Its own return address then lies on the way.
  for (Address at = frame.registers.sp(); at < *slot; at = at + kSlotSize) {
    const auto word = stack.word_at(at);
    if (!word || may_be_return_address(word, code)) return std::nullopt;
  }
  return caller_at(*slot, stack.word_at(*slot - kSlotSize), Found::frame_pointer, stack);
}

}  // namespace hotstack
