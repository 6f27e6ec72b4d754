#include "arch/code_patterns.h"
#include "unwind/return_slot.h"

namespace hotstack {

std::optional<Step> step_out_of_signal(const RawFrame& frame, CodeMap& code, StackReader& stack) {
  if (!returns_from_signal(frame, code)) return std::nullopt;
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
