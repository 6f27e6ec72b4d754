#include "runtimes/ruby/machine.h"

#include "unwind/return_slot.h"

namespace hotstack::ruby {

// YJIT's code jumps from method to method, so it has one native frame for them all: three saved
// registers, and around some calls a few more. ZJIT's has a frame pointer in each method.
std::optional<Step> step_out_of_jit(const RawFrame& frame, AddressRange ruby, CodeMap& code,
                                    StackReader& stack) {
  constexpr uint64_t kUsualFrame = 3 * kSlotSize;
  constexpr uint64_t kLargestFrame = 24 * kSlotSize;
  if (!code.is_generated(frame.code.inside())) return std::nullopt;
  const auto follows_entry = [&](Address slot) {
    const Address address{stack.peek(slot).value_or(0)};
    const auto call = ruby.contains(address) ? call_before(address, code) : std::nullopt;
    return call && !call->target;
  };
  const Address sp = frame.registers.sp();
  const auto fp = frame.registers.get(kFramePointer);
  const auto caller = [&](Address slot) {
    const bool saved_fp = fp == slot.value - kSlotSize;
    return caller_at(slot, saved_fp ? stack.word_at(slot - kSlotSize) : fp, Found::instructions,
                     stack);
  };
  if (follows_entry(sp + kUsualFrame)) return caller(sp + kUsualFrame);
  if (const auto slot = slot_by_frame_pointer(frame, code, stack)) {
    if (follows_entry(*slot) || code.is_generated({stack.peek(*slot).value_or(0)})) {
      return caller(*slot);
    }
  }
  for (Address slot = sp; slot <= sp + kLargestFrame; slot = slot + kSlotSize) {
    if (follows_entry(slot)) return caller(slot);
  }
  return std::nullopt;
}

}  // namespace hotstack::ruby
