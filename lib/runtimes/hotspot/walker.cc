#include "runtimes/hotspot/walker.h"

#include "arch/code_patterns.h"
#include "runtimes/hotspot/scopes.h"
#include "unwind/guess/guesses.h"
#include "unwind/return_slot.h"

namespace hotstack::hotspot {
namespace {

using Kind = Interpreter::Stage::Kind;

constexpr uint64_t kLargestJavaFrame = 1 << 20;
constexpr uint64_t kMostArgumentBytes = 256 * 2 * kWordSize;
constexpr uint64_t kLongestScan = 4096;

// The value of a register, if it points into the stack at most `reach` bytes above its top.
std::optional<Address> stack_address(const Registers& registers, unsigned number, uint64_t reach) {
  const Address value{registers.get(number).value_or(0)};
  const bool near = value >= registers.sp() && value - registers.sp() <= reach;
  return near && value.value % kWordSize == 0 ? std::optional(value) : std::nullopt;
}

}  // namespace

std::optional<Address> interpreter_frame_pointer(const Registers& registers,
                                                 const Anchors& anchors) {
  // A call into the JVM may push a return address and an alignment word below the anchored frame.
  constexpr uint64_t kSlack = 4 * kWordSize;
  Registers known = registers;
  const RawFrame* anchored = anchors.from(registers.sp());
  if (anchored != nullptr && anchored->registers.sp() - registers.sp() <= kSlack &&
      anchored->registers.get(kFramePointer)) {
    known.set(kFramePointer, anchored->registers.get(kFramePointer));
  }
  return stack_address(known, kFramePointer, kLargestJavaFrame);
}

std::optional<Step> Walker::step(const RawFrame& frame) {
  const Address pc = frame.code.value();
  if (!jvm_.code.contains(pc)) return from_native(frame);

  Caller caller;
  uint64_t size = kLongestScan;
  if (const auto stage = jvm_.interpreter.stage_at(pc)) {
    caller = from_interpreter(frame, *stage);
  } else if (pc == jvm_.code.call_stub_return()) {
    caller = from_call_stub(frame);
  } else if (const auto blob = jvm_.code.blob_at(frame.code.inside())) {
    size = blob->frame_size;
    if (!frame.code.is_return()) {
      caller = blob->compiled ? from_interrupted_method(frame, *blob, *blob->compiled)
                              : from_unknown_frame(frame);
    } else if (blob->is_java()) {
      caller = by_size(frame, *blob);
      if (!is_calling_java(caller, 0)) caller.reset();
    } else {
      caller = from_calling_stub(frame, *blob);
    }
  } else {
    jvm_.vm.changed = true;
    return StackEnd::unknown_code;
  }

  // Proposals only peek at the stack. These reads tell the next copy how far to reach.
  if (caller) {
    stack_.word_at(caller->registers.sp() - kWordSize);
    return *caller;
  }
  const auto fp = interpreter_frame_pointer(frame.registers, anchors_);
  const bool copied = stack_.word_at(frame.registers.sp() + size + kWordSize) &&
                      (!fp || stack_.word_at(*fp + kWordSize));
  return copied ? StackEnd::no_unwind_info : StackEnd::unreadable;
}

// Where native code has no tables, a guess could end the stack or land on a stale Java frame.
std::optional<Step> Walker::from_native(const RawFrame& frame) {
  const RawFrame* anchored = anchors_.from(frame.registers.sp() + kWordSize);
  if (anchored == nullptr ||
      (frame.registers.get(kFramePointer) && code_.rule_at(frame.code.inside()) != nullptr)) {
    return std::nullopt;
  }
  const Step step = step_natively(frame, code_, stack_);
  if (const auto* caller = std::get_if<RawFrame>(&step)) {
    const bool native = !jvm_.code.contains(caller->code.value());
    const Address sp = caller->registers.sp();
    if (caller->found == Found::table && code_.is_code(caller->code.inside())) return step;
    if (native && sp < anchored->registers.sp() && code_.is_code(caller->code.inside()))
      return step;
    if (!native && sp == anchored->registers.sp()) return *anchored;
  } else if (stack_.missing) {
    return step;
  }
  // Native frames may be missing here.
  RawFrame caller = *anchored;
  caller.found = Found::scan;
  return caller;
}

Walker::Caller Walker::from_interpreter(const RawFrame& frame, const Interpreter::Stage& stage) {
  if (stage.kind == Kind::leaving) return from_interpreter_exit(frame, stage.exit);
  if (stage.kind == Kind::entering) {
    if (Caller caller = by_entry_convention(frame)) return caller;
    return by_scan(frame, 0);
  }
  const Address sp = frame.registers.sp();
  const auto fp =
      stage.kind == Kind::linking ? sp : interpreter_frame_pointer(frame.registers, anchors_);
  const auto pc = fp ? memory_.word_at(*fp + kWordSize) : std::nullopt;
  if (!fp || !pc || !jvm_.code.contains({*pc})) return std::nullopt;
  // The frame has grown into its caller's, whose own stack pointer it therefore keeps.
  const auto kept = *fp == sp ? frame.registers.get(sender_) : memory_.word_at(*fp - kSenderSlot);
  Address sender{kept.value_or(0)};
  // On aarch64 it may also lie in room that an interpreted caller had reserved and not used.
  if (kHasLinkRegister && kept && *fp + kWordSize - sender <= kLargestJavaFrame)
    sender = *fp + 2 * kWordSize;
  if (sender <= *fp || sender - *fp > kLargestJavaFrame) return std::nullopt;
  return frame_at({*pc}, sender, memory_.word_at(*fp), Found::frame_pointer);
}

Walker::Caller Walker::from_interpreter_exit(const RawFrame& frame, const InterpreterExit& exit) {
  const Registers& registers = frame.registers;
  auto sp = exit.sp_register ? stack_address(registers, *exit.sp_register, kLargestJavaFrame)
                             : registers.sp() + exit.pushed;
  if (kHasLinkRegister && !sp) sp = registers.sp();
  if (!sp) return std::nullopt;
  // On the way to an exception's handler, the return address is pushed after the exception.
  for (const auto pc :
       {exit.pc_register ? registers.get(*exit.pc_register) : memory_.word_at(registers.sp()),
        exit.pushed >= 2 * kWordSize ? memory_.word_at(*sp - 2 * kWordSize) : std::nullopt}) {
    const RawFrame caller =
        frame_at({pc.value_or(0)}, *sp, registers.get(kFramePointer), Found::instructions);
    if (is_calling(caller)) return caller;
  }
  return std::nullopt;
}

Walker::Caller Walker::from_call_stub(const RawFrame& frame) {
  const Caller caller = by_frame_pointer(frame);
  if (!caller) return std::nullopt;
  const Address fp = caller->registers.sp() - 2 * kWordSize;
  if (const auto wrapper = memory_.word_at(fp - kCallWrapperSlot)) {
    anchors_.add(jvm_, Address{*wrapper} + jvm_.vm.layout.anchor.in_call_wrapper, memory_);
  }
  return caller;
}

Walker::Caller Walker::from_interrupted_method(const RawFrame& frame, const Blob& blob,
                                               const Compiled& compiled) {
  const Address pc = frame.code.value();
  // The JVM's own links between method handles have no frames.
  if (blob.frame_size == 0) return from_unknown_frame(frame);

  std::optional<PartialFrame> partial;
  if (pc < compiled.entry) {
    if (!compiled.on_stack_replacement) partial = PartialFrame{};  // it checks the receiver's class
  } else if (pc - compiled.entry < kLongestPrologue) {
    partial = frame_in_prologue(code_.bytes_at(compiled.entry, 2 * kLongestPrologue),
                                pc - compiled.entry, blob.frame_size);
  }
  if (!partial && (pc < compiled.stubs || !blob.is_java())) {
    const auto read = [&](Address at, size_t size) { return code_.bytes_at(at, size); };
    const Outlook outlook = look_ahead(pc, blob.range, read);
    partial = outlook.exit;
    // Version 8 computes Math.exp and the like in place, below the frame.
    if (outlook.pushed > 0 && jvm_.vm.layout.version == 8) {
      partial = PartialFrame::whole(blob.frame_size + outlook.pushed);
    }
  } else if (!partial &&
             blob.is_call_stub(pc, return_address_on_entry(
                                       frame.registers, memory_.word_at(frame.registers.sp())))) {
    partial = PartialFrame{};
  }
  if (partial) {
    if (Caller caller = by_slots(frame, *partial); is_calling_java(caller)) return caller;
  }
  if (Caller caller = by_size(frame, blob); is_calling_java(caller)) return caller;
  if (!blob.is_java()) return from_unknown_frame(frame);
  // Some instructions are made of several, which push registers meanwhile.
  if (Caller caller = by_scan(frame, blob.frame_size)) return caller;
  return by_scan(frame, 0);
}

// Also for the wrapper of a native method. Either may have aligned the stack for its call.
Walker::Caller Walker::from_calling_stub(const RawFrame& frame, const Blob& blob) {
  Caller sized = by_size(frame, blob);
  if (is_calling(sized, 1)) return sized;
  Caller linked = by_frame_pointer(frame);

  // The callers of these stand at a poll or at an exception, or are frames yet to be filled.
  if ((blob.name == "SafepointBlob" || blob.deoptimizes()) && is_generated(sized)) return sized;
  if (blob.deoptimizes() && is_generated(linked)) return linked;
  // An adapter keeps the stack pointer in this register while it has the JVM patch its caller.
  if (const auto slot = stack_address(frame.registers, sender_, 4 * kLongestScan);
      slot && blob.name.starts_with("I2C")) {
    if (Caller caller = by_slots(frame, {*slot - frame.registers.sp() + kWordSize, true});
        is_calling(caller)) {
      return caller;
    }
  }
  if (blob.is_upcall() && is_native_caller(linked)) return linked;
  // Only the frame pointer leads on from where a virtual thread's frames end.
  if (blob.ends_continuation() && is_calling(linked)) return linked;
  if (Caller caller = from_unknown_frame(frame)) return caller;
  return is_generated(sized) ? sized : std::nullopt;
}

Walker::Caller Walker::from_unknown_frame(const RawFrame& frame) {
  const bool interrupted = !frame.code.is_return();
  const auto keep_sender = [&](RawFrame caller) {
    caller.registers.set(sender_, frame.registers.get(sender_));
    return caller;
  };
  StackReader trial(memory_);
  if (const auto step = step_by_instructions(frame, code_, trial)) {
    if (const auto* found = std::get_if<RawFrame>(&*step)) {
      RawFrame caller = *found;
      caller.found = Found::instructions;
      if (is_calling(caller) || is_native_caller(caller)) return keep_sender(caller);
    }
  }
  if (Caller caller = interrupted ? by_entry_convention(frame) : std::nullopt) return caller;
  // If the stub has no frame, the register may still be that of an interpreted frame further up.
  const auto fp = stack_address(frame.registers, kFramePointer, kLongestScan);
  if (fp && !jvm_.method_of_frame(*fp, memory_)) {
    if (Caller caller = by_frame_pointer(frame); is_calling(caller)) return caller;
  }
  return by_scan(frame, 0);
}

Walker::Caller Walker::by_slots(const RawFrame& frame, const PartialFrame& slots) const {
  const Address sp = frame.registers.sp();
  if (slots.size > kLargestJavaFrame) return std::nullopt;
  const auto pc = slots.has_return_address ? memory_.word_at(sp + slots.size - kWordSize)
                                           : frame.registers.get(kLinkRegister);
  if (!pc) return std::nullopt;
  const auto fp =
      slots.fp_slot ? memory_.word_at(sp + *slots.fp_slot) : frame.registers.get(kFramePointer);
  return frame_at({*pc}, sp + slots.size, fp, Found::table);
}

Walker::Caller Walker::by_size(const RawFrame& frame, const Blob& blob) const {
  if (blob.frame_size < 2 * kWordSize) return std::nullopt;
  return by_slots(frame, PartialFrame::whole(blob.frame_size));
}

Walker::Caller Walker::by_frame_pointer(const RawFrame& frame) const {
  const auto fp = stack_address(frame.registers, kFramePointer, kLargestJavaFrame);
  if (!fp) return std::nullopt;
  return by_slots(frame, PartialFrame::whole(*fp - frame.registers.sp() + 2 * kWordSize));
}

// Between a call and the callee's frame lie dispatch stubs, adapters and the interpreter's entries.
// They leave the frame pointer alone, and hold the return address in a register to move arguments.
Walker::Caller Walker::by_entry_convention(const RawFrame& frame) {
  const Registers& registers = frame.registers;
  const Address top = registers.sp();
  const auto sender = stack_address(registers, sender_, kLargestJavaFrame);
  const auto on_stack = kHasLinkRegister ? std::nullopt : memory_.word_at(top);
  const auto held = registers.get(kScratchRegister);
  const bool moved = sender && *sender - top <= kMostArgumentBytes;
  using Proposal = std::pair<std::optional<uint64_t>, std::optional<Address>>;
  for (const auto& [pc, sp] :
       {Proposal{on_stack, moved ? sender : std::nullopt}, Proposal{on_stack, top + kWordSize},
        Proposal{held, sender}, Proposal{held, top}}) {
    if (!pc || !sp) continue;
    const RawFrame caller = frame_at({*pc}, *sp, registers.get(kFramePointer), Found::instructions);
    if (is_calling(caller)) return caller;
  }
  return std::nullopt;
}

Walker::Caller Walker::by_scan(const RawFrame& frame, uint64_t from) {
  constexpr int kProof = 4;
  for (uint64_t slot = from; slot < from + kLongestScan; slot += kWordSize) {
    for (const auto fp_slot : {std::optional(slot - kWordSize), std::optional<uint64_t>()}) {
      Caller caller = by_slots(frame, {slot + kWordSize, true, fp_slot});
      if (!caller) return std::nullopt;
      caller->found = Found::scan;
      if (is_calling(caller, kProof)) return caller;
    }
  }
  return std::nullopt;
}

bool Walker::is_generated(const Caller& frame) {
  return frame && jvm_.code.contains(frame->code.value());
}

bool Walker::is_native_caller(const Caller& frame) {
  return frame && !is_generated(frame) && call_before(frame->code.value(), code_);
}

bool Walker::is_calling(const Caller& frame, int depth) {
  if (is_calling_java(frame, depth)) return true;
  if (!frame || !is_generated(frame) || jvm_.interpreter.stage_at(frame->code.value()))
    return false;
  const auto blob = jvm_.code.blob_at(frame->code.inside());
  return blob && call_before(frame->code.value(), code_) && has_callers(*frame, *blob, depth);
}

bool Walker::is_calling_java(const Caller& frame, int depth) {
  if (!frame || !is_generated(frame)) return false;
  const Address pc = frame->code.value();
  if (pc == jvm_.code.call_stub_return()) return is_native_caller(by_frame_pointer(*frame));
  if (const auto stage = jvm_.interpreter.stage_at(pc)) {
    if (stage->kind == Kind::entering) return call_before(pc, code_).has_value();
    const auto fp = stack_address(frame->registers, kFramePointer, kLargestJavaFrame);
    return fp && jvm_.method_of_frame(*fp, memory_);
  }
  const auto blob = jvm_.code.blob_at(frame->code.inside());
  if (!blob) return false;
  if (!blob->compiled) return blob->ends_continuation() || blob->is_upcall();
  Compiled& compiled = *blob->compiled;
  // Of the wrappers of native methods, the one that enters a continuation calls Java.
  if (!blob->is_java()) return call_before(pc, code_).has_value();
  return (compiled.is_deopt_handler(pc) || scope_at(jvm_.vm, compiled, pc)) &&
         has_callers(*frame, *blob, depth);
}

bool Walker::has_callers(const RawFrame& frame, const Blob& blob, int depth) {
  if (depth == 0 || !blob.is_java()) return true;
  const Caller next = by_size(frame, blob);
  return !next || is_calling_java(next, depth - 1);
}

}  // namespace hotstack::hotspot
