#include "unwind/guess/aarch64/prologue.h"
#include "unwind/guess/code_walk.h"
#include "unwind/guess/guesses.h"
#include "unwind/return_slot.h"

namespace hotstack {
namespace {

constexpr uint64_t kScanReach = 64 << 10;

// A stub jumps on through x16 or x17, and another function only once it has restored its link.
bool leaves_function(const CodeWalk::Position& at, CodeMap& code) {
  using Effect = Instruction::Effect;
  if (at.instruction.effect != Effect::jump_indirect) return at.instruction.effect == Effect::ret;
  const Address stub = at.pc - 3 * kInstructionAlignment;
  return at.link.now.kind == RegisterValue::Kind::in_slot ||
         slot_of_stub(code.bytes_at(stub, 16), stub);
}

std::optional<Step> step_through_link(const RawFrame& frame, Address sp, CodeMap& code,
                                      StackReader& stack) {
  const auto link = frame.registers.get(kLinkRegister);
  if (link && !may_be_return_address(link, code)) return std::nullopt;
  return step_by_link(frame, sp, code, stack);
}

// Certain if the frame pointer agrees.
std::optional<Step> step_through_slot(const RawFrame& frame, Address slot, Address sp,
                                      std::optional<uint64_t> fp, CodeMap& code,
                                      StackReader& stack) {
  if (slot < frame.registers.sp() || slot >= sp ||
      sp - frame.registers.sp() > kLargestSearchedFrame)
    return std::nullopt;
  const auto word = stack.word_at(slot);
  if (!word || !may_be_return_address(word, code)) return std::nullopt;
  const bool confirmed = frame.registers.get(kFramePointer) == slot.value - kSlotSize;
  return frame_at({*word}, sp, fp, confirmed ? Found::frame_pointer : Found::scan);
}

std::optional<Step> step_from_entry(Address entry, const RawFrame& frame, CodeMap& code,
                                    StackReader& stack) {
  const auto built = frame_built_from(entry, frame, code);
  if (!built) return std::nullopt;
  const Address sp = frame.registers.sp();
  if (!built->link_slot) return step_through_link(frame, sp + built->size, code, stack);
  // A program's first function has been jumped to.
  if (stack.word_at(sp + *built->link_slot) == 0U) return StackEnd::root;
  const auto fp =
      built->fp_slot ? stack.word_at(sp + *built->fp_slot) : frame.registers.get(kFramePointer);
  return step_through_slot(frame, sp + *built->link_slot, sp + built->size, fp, code, stack);
}

std::optional<Address> entry_called_before(std::optional<uint64_t> word, CodeMap& code) {
  const auto call = call_before({without_signature(word.value_or(0))}, code);
  return call && call->target ? std::optional(entry_behind(*call->target, code)) : std::nullopt;
}

// The nearest instruction before `pc` that saves the link register, or one that makes room for
// that.
std::optional<Address> prologue_before(Address pc, CodeMap& code) {
  constexpr uint64_t kReach = 1024;
  const auto before = [&](Address at) {
    return decode_instruction(code.bytes_at(at - kInstructionAlignment, kInstructionAlignment));
  };
  for (Address at = pc; pc - at < kReach; at = at - kInstructionAlignment) {
    const Instruction save = before(at);
    if (!save.slots.link || save.slots.loaded) continue;
    while (pc - at < kReach &&
           (before(at).effect != Instruction::Effect::add_to_sp || before(at).amount > 0))
      at = at - kInstructionAlignment;
    return at - kInstructionAlignment;
  }
  return std::nullopt;
}

// For a function that never returns, or jumps through a table before it does.
std::optional<Step> step_by_prologue(const RawFrame& frame, CodeMap& code, StackReader& stack) {
  constexpr int kMostCandidates = 8;
  const auto function = code.function_at(frame.code.inside());
  const auto entry =
      function ? function->start : entry_called_before(frame.registers.get(kLinkRegister), code);
  if (auto step = entry ? step_from_entry(*entry, frame, code, stack) : std::nullopt) return step;
  const Address sp = frame.registers.sp();
  int tried = 0;
  for (Address slot = sp; slot - sp < kScanReach && tried < kMostCandidates && stack.peek(slot);
       slot = slot + kSlotSize) {
    const auto called = entry_called_before(stack.peek(slot), code);
    if (!called) continue;
    ++tried;
    const auto built = frame_built_from(*called, frame, code);
    if (built && built->link_slot == slot - sp) return step_from_entry(*called, frame, code, stack);
  }
  const auto prologue =
      frame.is_calling() ? prologue_before(frame.code.value(), code) : std::nullopt;
  return prologue ? step_from_entry(*prologue, frame, code, stack) : std::nullopt;
}

// Certain if the function has called, and so has a record, and no other lies on the way.
std::optional<Step> step_by_record(const RawFrame& frame, CodeMap& code, StackReader& stack) {
  const auto slot = slot_by_frame_pointer(frame, code, stack);
  if (!slot) return std::nullopt;
  bool certain = frame.is_calling() || frame.registers.get(kLinkRegister) == stack.peek(*slot);
  for (Address at = frame.registers.sp(); certain && at < *slot; at = at + kSlotSize) {
    certain = !may_be_return_address(stack.peek(at), code);
  }
  return caller_by_record(*slot - kSlotSize, certain ? Found::frame_pointer : Found::scan, code,
                          stack);
}

// The first record above the stack pointer whose call can have led to this frame's function.
std::optional<Address> search_record(const RawFrame& frame, CodeMap& code, StackReader& stack) {
  const auto function = code.function_at(frame.code.inside());
  const auto leads_here = [&](Address entry) {
    if (!function || function->contains(entry)) return true;
    const auto called = code.function_at(entry);
    const Jumps jumps =
        jumps_in(code.bytes_at(entry, called ? std::min(called->size(), kScanReach) : 0), entry);
    return std::ranges::any_of(
        jumps.targets, [&](Address to) { return function->contains(entry_behind(to, code)); });
  };
  const Address sp = frame.registers.sp();
  for (Address record = sp; record - sp < kLargestSearchedFrame;
       record = record + kStackAlignment) {
    const auto word = stack.word_at(record + kSlotSize);
    if (!word) break;
    if (!is_return_address(word, code)) continue;
    const Address next{stack.peek(record).value_or(0)};
    const auto entry = entry_called_before(word, code);
    const bool linked =
        next == Address{} ||
        (next > record && may_be_return_address(stack.peek(next + kSlotSize), code));
    if (linked && (!entry || leads_here(*entry))) return record;
  }
  return std::nullopt;
}

}  // namespace

std::optional<Step> step_by_instructions(const RawFrame& frame, CodeMap& code, StackReader& stack) {
  using Kind = RegisterValue::Kind;
  const auto original = frame.registers.get(kFramePointer);
  CodeWalk walk(code,
                {.pc = frame.code.value(),
                 .sp = frame.registers.sp(),
                 .link = {{frame.is_calling() ? Kind::lost : Kind::original}}},
                original ? std::optional(Address{*original}) : std::nullopt);
  while (const auto at = walk.next()) {
    if (!at->sp || *at->sp < frame.registers.sp() || !leaves_function(*at, code)) continue;
    const RegisterValue& link = at->link.now;
    std::optional<Step> step;
    if (link.kind == Kind::original) step = step_through_link(frame, *at->sp, code, stack);
    // A path past a call that never returns loads what the next function stored below the frame.
    if (link.kind == Kind::in_slot) {
      const RegisterValue& fp = at->fp.now;
      step =
          step_through_slot(frame, link.at, *at->sp,
                            fp.kind == Kind::in_slot ? stack.peek(fp.at) : original, code, stack);
    }
    if (step) return step;
  }
  return std::nullopt;
}

std::optional<Step> step_by_guess(const RawFrame& frame, CodeMap& code, StackReader& stack) {
  // Only the code tells where the caller's frame begins, but a compiler's own is long to follow.
  if (frame.is_calling() && code.is_generated(frame.code.inside())) {
    if (auto step = step_by_record(frame, code, stack)) return step;
  }
  for (const Stepper stepper : {step_by_instructions, step_by_prologue, step_by_record}) {
    if (auto step = stepper(frame, code, stack)) return step;
  }
  const auto record = search_record(frame, code, stack);
  return record ? caller_by_record(*record, Found::scan, code, stack) : std::nullopt;
}

std::optional<LocatedFramePointer> search_frame_pointer(const RawFrame& frame,
                                                        const UnwindRule& /*rule*/, CodeMap& code,
                                                        StackReader& stack) {
  const auto function = code.function_at(frame.code.inside());
  const auto built = function ? frame_built_from(function->start, frame, code) : std::nullopt;
  if (built && built->fp)
    return LocatedFramePointer{frame.registers.sp() + *built->fp, Found::instructions};
  const auto record = search_record(frame, code, stack);
  return record ? std::optional(LocatedFramePointer{*record, Found::scan}) : std::nullopt;
}

}  // namespace hotstack
