#include "runtimes/go/machine.h"
#include "unwind/guess/guesses.h"
#include "unwind/return_slot.h"

namespace hotstack {
namespace {

// systemstack, asmcgocall and the calls into the vdso move to the thread's own stack. They leave
// the frame pointer just below their frame on the goroutine's. Before Go 1.21 only the last do, and
// asmcgocall notes the goroutine and the frame's depth.
std::optional<Address> frame_on_goroutine(const RawFrame& frame, CodeMap& code,
                                          StackReader& stack) {
  constexpr uint64_t kDeepest = 1 << 30;
  const auto is_frame = [&](Address sp) {
    const Address back{sp > Address{kPageSize} ? stack.word_at(sp).value_or(0) : 0};
    return call_before(back, code) && code.frame_shape_at(back - 1);
  };
  const Address linked = Address{frame.registers.get(kFramePointer).value_or(0)} + kSlotSize;
  if (is_frame(linked)) return linked;
  const Address goroutine{stack.peek(frame.registers.sp()).value_or(0)};
  const uint64_t depth = stack.peek(frame.registers.sp() + kSlotSize).value_or(0);
  if (goroutine < Address{kPageSize} || depth == 0 || depth > kDeepest) return std::nullopt;
  const auto top = stack.word_at(goroutine + kSlotSize);
  return top && is_frame({*top - depth}) ? std::optional(Address{*top - depth}) : std::nullopt;
}

}  // namespace

// A frame begins with its return address. The runtime injects a call below a slot that saves the
// link register.
GoFrameSlots slots_of(const FrameShape& shape) {
  const bool injected = shape.role == FrameShape::Role::injected;
  return {0, shape.size + (injected ? kStackAlignment : 0), shape.size + kSlotSize};
}

std::optional<Step> step_by_go_table(const RawFrame& frame, CodeMap& code, StackReader& stack) {
  const auto shape = code.frame_shape_at(frame.code.inside());
  if (!shape) return std::nullopt;
  if (auto interrupted = step_out_of_signal(frame, code, stack)) return interrupted;
  using enum FrameShape::Role;
  if (shape->role == outermost) return StackEnd::root;

  Address sp = frame.registers.sp();
  if (shape->role == switches_stack && shape->size > 0) {
    const auto own = frame_on_goroutine(frame, code, stack);
    if (!own) return stack.failed ? StackEnd::unreadable : StackEnd::no_unwind_info;
    sp = *own;
  }
  const Address above = sp + slots_of(*shape).caller;
  Step step = StackEnd::no_unwind_info;
  if (shape->size > 0) {
    const auto word = stack.word_at(sp);
    if (!word) return StackEnd::unreadable;
    // Each frame keeps its caller's frame pointer just below itself.
    const auto fp = stack.peek(sp - kSlotSize);
    step = frame_at({*word}, above, fp, Found::table);
  } else if (!frame.is_calling()) {
    step = step_by_link(frame, above, code, stack);
  }
  if (auto* caller = std::get_if<RawFrame>(&step); caller != nullptr && shape->role == injected) {
    caller->code = CodeAddress::at(caller->code.value());
    caller->registers.set(kLinkRegister, stack.word_at(sp + shape->size));
  }
  return step;
}

}  // namespace hotstack
