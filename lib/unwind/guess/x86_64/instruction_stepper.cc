#include "arch/code_patterns.h"
#include "unwind/guess/code_walk.h"
#include "unwind/guess/x86_64/steppers.h"
#include "unwind/return_slot.h"

namespace hotstack {

std::optional<Step> step_by_instructions(const RawFrame& frame, CodeMap& code, StackReader& stack) {
  const Address sp = frame.registers.sp();
  const auto original = frame.registers.get(kFramePointer);
  CodeWalk walk(
      code,
      {.pc = frame.code.value(), .sp = sp, .highest_call = frame.is_calling() ? sp : Address{}},
      original ? std::optional(Address{*original}) : std::nullopt);

  while (const auto at = walk.next()) {
    if (at->instruction.effect != Instruction::Effect::ret || !at->sp) continue;
    const Address slot = *at->sp;
    if (slot < sp || slot - sp > kLargestSearchedFrame) continue;
    // A function that calls has a frame. A path that seems to return without giving one up has run
    // past a call that never returns, into the next function.
    if (slot <= at->highest_call) continue;
    if (!may_be_return_address(stack.word_at(slot), code)) continue;

    std::optional<uint64_t> fp;
    if (at->fp.now.kind == RegisterValue::Kind::original) fp = original;
    if (at->fp.now.kind == RegisterValue::Kind::in_slot) fp = stack.word_at(at->fp.now.at);
    const bool confirmed = original == slot.value - kSlotSize;
    return caller_at(slot, fp, confirmed ? Found::frame_pointer : Found::scan, stack);
  }
  return std::nullopt;
}

}  // namespace hotstack
