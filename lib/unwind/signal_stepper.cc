#include "arch/code_patterns.h"
#include "unwind/return_slot.h"

namespace hotstack {

std::optional<Step> step_out_of_signal(const RawFrame& frame, CodeMap& code, StackReader& stack) {
  const Address pc = frame.code.value();
  if (!is_signal_return(pc, code) && (frame.is_calling() || !is_inside_sigreturn(pc, code))) {
    return std::nullopt;
  }
  RawFrame interrupted{.found = Found::instructions};
  Address slot = frame.registers.sp() + kSignalRegistersOffset;
  for (const unsigned number : kSignalRegisters) {
    const auto value = stack.word_at(slot);
    if (!value) return StackEnd::unreadable;
    interrupted.registers.set(number, value);
    slot = slot + kSlotSize;
  }
  interrupted.code = CodeAddress::at(interrupted.registers.pc());
  return interrupted;
}

}  // namespace hotstack
