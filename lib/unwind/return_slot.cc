#include "unwind/return_slot.h"

#include "arch/code_patterns.h"

namespace hotstack {

bool is_signal_return(Address address, CodeMap& code) {
  return code.is_code(address) && calls_sigreturn(code.bytes_at(address, 9));
}

bool returns_from_signal(const RawFrame& frame, CodeMap& code) {
  const Address pc = frame.code.value();
  return is_signal_return(pc, code) || (!frame.is_calling() && is_inside_sigreturn(pc, code));
}

bool is_return_address(std::optional<uint64_t> word, CodeMap& code) {
  const Address address{without_signature(word.value_or(0))};
  return word && (call_before(address, code) || is_signal_return(address, code));
}

bool may_be_return_address(std::optional<uint64_t> word, CodeMap& code) {
  return word && (code.is_generated({without_signature(*word)}) || is_return_address(word, code));
}

RawFrame caller_at(Address slot, std::optional<uint64_t> fp, Found found, StackReader& stack) {
  return frame_at({stack.word_at(slot).value_or(0)}, slot + kSlotSize, fp, found);
}

RawFrame frame_at(Address return_address, Address sp, std::optional<uint64_t> fp, Found found) {
  const Address pc{without_signature(return_address.value)};
  RawFrame frame{CodeAddress::after_call(pc), {}, found};
  frame.registers.set(kProgramCounter, pc.value);
  frame.registers.set(kStackPointer, sp.value);
  frame.registers.set(kFramePointer, fp);
  return frame;
}

std::optional<Address> slot_by_frame_pointer(const RawFrame& frame, CodeMap& code,
                                             StackReader& stack) {
  const Address fp{frame.registers.get(kFramePointer).value_or(0)};
  const Address sp = frame.registers.sp();
  if (fp < sp || fp - sp > kLargestSearchedFrame || fp.value % kSlotSize != 0) return std::nullopt;
  const Address slot = fp + kSlotSize;
  return may_be_return_address(stack.word_at(slot), code) ? std::optional(slot) : std::nullopt;
}

}  // namespace hotstack
