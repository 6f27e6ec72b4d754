#include "runtimes/hotspot/anchor.h"

#include "unwind/return_slot.h"

namespace hotstack::hotspot {

void Anchors::add(Jvm& jvm, Address address, const CopiedMemory& memory) {
  const auto& layout = jvm.vm.layout.anchor;
  const Address sp{memory.word_at(address + layout.sp).value_or(0)};
  if (sp == Address{}) return;
  Address pc{memory.word_at(address + layout.pc).value_or(0)};
  if (pc == Address{}) pc = {memory.word_at(sp - kWordSize).value_or(0)};
  const uint64_t fp = memory.word_at(address + layout.fp).value_or(0);
  if (!jvm.code.contains(pc)) return;
  frames_.push_back(frame_at(pc, sp, fp != 0 ? std::optional(fp) : std::nullopt, Found::table));
}

const RawFrame* Anchors::from(Address sp) const {
  const RawFrame* nearest = nullptr;
  for (const RawFrame& frame : frames_) {
    const Address at = frame.registers.sp();
    if (at >= sp && (nearest == nullptr || at < nearest->registers.sp())) nearest = &frame;
  }
  return nearest;
}

}  // namespace hotstack::hotspot
