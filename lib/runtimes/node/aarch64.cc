#include "arch/aarch64/encoding.h"
#include "runtimes/node/machine.h"
#include "unwind/guess/aarch64/prologue.h"
#include "unwind/guess/code_walk.h"
#include "unwind/return_slot.h"

namespace hotstack::nodejs {
namespace {

// Whether code is outside its frame, by reading on to where it builds or leaves one.
bool is_frameless(const RawFrame& frame, bool makes_tail_calls, CodeMap& code) {
  using Effect = Instruction::Effect;
  constexpr int kMostInstructions = 400;
  CodeWalk walk(code, {.pc = frame.code.value(), .sp = frame.registers.sp()}, std::nullopt);
  bool calls = false;
  bool jumps = false;
  for (int seen = 0; const auto at = walk.next(); ++seen) {
    const Instruction& next = at->instruction;
    if (seen == kMostInstructions || next.effect == Effect::sp_from_fp ||
        (next.slots.loaded && next.slots.fp))
      return false;
    if (next.effect == Effect::fp_from_sp || next.effect == Effect::ret)
      return at->link.now.kind == RegisterValue::Kind::original;
    calls = calls || next.effect == Effect::call;
    jumps = jumps || next.effect == Effect::jump_indirect;
  }
  return makes_tail_calls && jumps && !calls;
}

// The offset of the next load from `base`, which becomes the register that is loaded.
std::optional<uint64_t> first_load_from(unsigned& base, std::string_view& code) {
  for (; code.size() >= a64::kSize; code.remove_prefix(a64::kSize)) {
    const a64::Word word = a64::word_in(code, 0);
    // Of a word, into a register of either kind.
    if (!word.is(0xfbc00000, 0xf9400000) || word.base() != base) continue;
    base = word.field(26, 1) == 0 ? word.target() : kRegisterCount;
    code.remove_prefix(a64::kSize);
    return word.field(10, 12) * kSlotSize;
  }
  return std::nullopt;
}

}  // namespace

std::optional<Step> step_out_of_v8(const RawFrame& frame, bool is_builtin, CodeMap& code,
                                   StackReader& stack) {
  const Address sp = frame.registers.sp();
  const auto fp = frame.registers.get(kFramePointer);
  const auto link = frame.registers.get(kLinkRegister);
  // A jump through a register is a tail call in a builtin, and elsewhere mostly a switch.
  const bool frameless = !frame.code.is_return() && is_frameless(frame, is_builtin, code);
  if (frameless && is_return_address(link, code))
    return frame_at({*link}, sp, fp, Found::instructions);
  if (!fp || Address{*fp} < sp || Address{*fp} - sp > kLargestSearchedFrame) return std::nullopt;
  if (!stack.word_at({*fp}) || !stack.word_at(Address{*fp} + kSlotSize))
    return StackEnd::unreadable;
  const Found found = frameless ? Found::instructions : Found::frame_pointer;
  if (auto caller = caller_by_record({*fp}, found, code, stack)) return caller;
  return caller_at(Address{*fp} + kSlotSize, stack.word_at({*fp}), found, stack);
}

// Isolate::AutomaticallyRestoreInitialHeapLimit passes its heap on to a function of that name,
// which begins by loading the limit.
std::optional<HeapFields> find_heap_fields(const TargetMemory& memory, MappedModule& module) {
  constexpr size_t kLength = 8 * a64::kSize;
  const auto outer = module.symbol("_ZN2v87Isolate36AutomaticallyRestoreInitialHeapLimitEd");
  const std::string bytes =
      outer ? memory.bytes(outer->start, std::min(outer->size(), kLength)) : "";
  HeapFields fields;
  for (size_t at = 0; at < bytes.size(); at += a64::kSize) {
    const a64::Word word = a64::word_in(bytes, at);
    if (word.is(0xffe00000, 0xd2800000)) fields.heap += word.field(5, 16);  // mov, to be added
    if (word.target() == 0 && word.base() == 0) fields.heap += word.addend().value_or(0);
  }
  if (fields.heap == 0) return std::nullopt;
  const auto named = module.symbol("_ZN2v88internal4Heap36AutomaticallyRestoreInitialHeapLimitEd");
  const std::vector<Address> jumps = jumps_in(bytes, outer->start).targets;
  if (!named && jumps.empty()) return fields;
  const std::string inner = memory.bytes(named ? named->start : jumps.front(), kLength / 2);
  std::string_view code = inner;
  unsigned base = 0;
  while (const auto offset = first_load_from(base, code)) fields.limit.push_back(*offset);
  return fields;
}

}  // namespace hotstack::nodejs
