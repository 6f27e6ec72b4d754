#include "unwind/guess/aarch64/prologue.h"

#include "unwind/guess/code_walk.h"
#include "unwind/return_slot.h"

namespace hotstack {

std::optional<BuiltFrame> frame_built_from(Address entry, const RawFrame& frame, CodeMap& code) {
  constexpr Address kTop{uint64_t{1} << 40};
  CodeWalk walk(code, {.pc = entry, .sp = kTop}, std::nullopt);
  const auto at = walk.arrive_at(frame);
  if (!at || !at->sp || *at->sp > kTop) return std::nullopt;
  const Address sp = *at->sp;
  BuiltFrame built{.size = kTop - sp};
  if (at->link.pushed) built.link_slot = *at->link.pushed - sp;
  if (at->fp.pushed) built.fp_slot = *at->fp.pushed - sp;
  if (at->fp.now.kind == RegisterValue::Kind::known) built.fp = at->fp.now.at - sp;
  const bool has_link = at->link.now.kind == RegisterValue::Kind::original && !frame.is_calling();
  return built.link_slot || has_link ? std::optional(built) : std::nullopt;
}

Address entry_behind(Address target, CodeMap& code) {
  const auto slot = slot_of_stub(code.bytes_at(target, 16), target);
  return slot ? code.pointer_at(*slot).value_or(target) : target;
}

std::optional<RawFrame> caller_by_record(Address record, Found found, CodeMap& code,
                                         StackReader& stack) {
  if (record.value % kSlotSize != 0 ||
      !may_be_return_address(stack.word_at(record + kSlotSize), code)) {
    return std::nullopt;
  }
  const auto fp = stack.word_at(record);
  RawFrame caller = caller_at(record + kSlotSize, fp, found, stack);
  // The record may lie anywhere in its frame, and so may the caller's own.
  const UnwindRule* rule = code.rule_at(caller.code.inside());
  if (fp && rule != nullptr && rule->fp_slot && rule->cfa && rule->cfa->from == kStackPointer) {
    const Address sp = Address{*fp} - *rule->fp_slot - rule->cfa->bytes;
    if (sp < caller.registers.sp() || sp - record > kLargestSearchedFrame) return std::nullopt;
    caller.registers.set(kStackPointer, sp.value);
  }
  return caller;
}

}  // namespace hotstack
