#include "runtimes/go/machine.h"

#include "arch/code_patterns.h"

#include "unwind/return_slot.h"

namespace hotstack {
namespace {

// systemstack, asmcgocall and the calls into the vdso move to the thread's own stack, and leave the
// frame pointer on the goroutine's.
Step step_to_goroutine(const RawFrame& frame, uint64_t size, CodeMap& code, StackReader& stack) {
  constexpr uint64_t kLargestCaller = 4096;
  const Address fp{frame.registers.get(kFramePointer).value_or(0)};
  if (fp == Address{}) return StackEnd::no_unwind_info;
  if (size > 0) {
    if (!stack.word_at(fp + kSlotSize)) return StackEnd::unreadable;
    return caller_at(fp + kSlotSize, stack.word_at(fp), Found::frame_pointer, stack);
  }
  // Before Go 1.21 they have no frame, so the frame pointer is their caller's. The return address
  // into that caller lies as far below as its frame is large.
  for (uint64_t below = kSlotSize; below <= kLargestCaller; below += kSlotSize) {
    const auto word = stack.word_at(fp - below);
    if (!word) return StackEnd::unreadable;
    const auto caller = code.frame_shape_at(Address{*word} - 1);
    if (caller && caller->size == below && call_before({*word}, code)) {
      return caller_at(fp - below, fp.value, Found::frame_pointer, stack);
    }
  }
  return StackEnd::no_unwind_info;
}

}  // namespace

GoFrameSlots slots_of(const FrameShape& shape) {
  return {shape.size, shape.size + kSlotSize, shape.size + kSlotSize};
}

std::optional<Step> step_by_go_table(const RawFrame& frame, CodeMap& code, StackReader& stack) {
  const auto shape = code.frame_shape_at(frame.code.inside());
  if (!shape) return std::nullopt;
  if (auto interrupted = step_out_of_signal(frame, code, stack)) return interrupted;
  using enum FrameShape::Role;
  if (shape->role == outermost) return StackEnd::root;
  if (shape->role == switches_stack) return step_to_goroutine(frame, shape->size, code, stack);

  const Address slot = frame.registers.sp() + shape->size;
  if (!stack.word_at(slot)) return StackEnd::unreadable;
  const auto fp =
      shape->size > 0 ? stack.word_at(slot - kSlotSize) : frame.registers.get(kFramePointer);
  RawFrame caller = caller_at(slot, fp, Found::table, stack);
  if (shape->role == injected) caller.code = CodeAddress::at(caller.code.value());
  return caller;
}

}  // namespace hotstack
