#include "unwind/return_slot.h"

#include "arch/code_patterns.h"

namespace hotstack {

bool is_signal_return(Address address, CodeMap& code) {
  return code.is_code(address) && calls_sigreturn(code.bytes_at(address, 9));
}

bool is_return_address(std::optional<uint64_t> word, CodeMap& code) {
  return word && (call_before({*word}, code) || is_signal_return({*word}, code));
}

bool may_be_return_address(std::optional<uint64_t> word, CodeMap& code) {
  return word && (code.is_generated({*word}) || is_return_address(word, code));
}

RawFrame caller_at(Address slot, std::optional<uint64_t> fp, Found found, StackReader& stack) {
  const auto word = stack.word_at(slot);
  RawFrame caller{CodeAddress::after_call({word.value_or(0)}), {}, found};
  caller.registers.set(kProgramCounter, word);
  caller.registers.set(kStackPointer, slot.value + kSlotSize);
  caller.registers.set(kFramePointer, fp);
  return caller;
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
