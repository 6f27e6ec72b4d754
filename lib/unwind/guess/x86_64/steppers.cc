#include "unwind/guess/x86_64/steppers.h"

#include "arch/code_patterns.h"

namespace hotstack {
namespace {

std::optional<Step> step_out_of_stub(const RawFrame& frame, CodeMap& code, StackReader& stack) {
  const Address pc = frame.code.inside();
  if (frame.is_calling()) return std::nullopt;

  // lld writes no table for its stubs, and glibc ends clone's before the system call. Such code
  // pushes nothing, so the top of the stack follows the call that led here.
  constexpr uint64_t kStubSize = 64;
  const Address sp = frame.registers.sp();
  const auto word = stack.word_at(sp);
  const auto call = word ? call_before({*word}, code) : std::nullopt;
  if (!call || !call->target || pc - *call->target >= kStubSize) return std::nullopt;
  RawFrame caller{CodeAddress::after_call({*word}), frame.registers, Found::instructions};
  caller.registers.keep(kCalleeSaved);
  caller.registers.set(kStackPointer, sp.value + sizeof *word);
  caller.registers.set(kProgramCounter, word);
  return caller;
}

}  // namespace

std::optional<Step> step_by_guess(const RawFrame& frame, CodeMap& code, StackReader& stack) {
  for (const Stepper stepper :
       {step_out_of_stub, step_by_frame_pointer, step_by_instructions, step_by_scan}) {
    if (auto step = stepper(frame, code, stack)) return step;
  }
  return std::nullopt;
}

}  // namespace hotstack
