#include "arch/code_patterns.h"
#include "unwind/step.h"

namespace hotstack {

std::optional<Step> step_without_frame(const RawFrame& frame, CodeMap& code, StackReader& stack) {
  // Neither the dynamic loader's _start nor musl's has a table to say that it is the outermost.
  constexpr uint64_t kEntrySize = 128;
  const Address pc = frame.code.inside();
  if (const auto entry = code.entry_of(pc); entry && pc - *entry < kEntrySize) {
    if (entry_code_reaches(code.bytes_at(*entry, pc - *entry))) return StackEnd::root;
  }
  if (follows_thread_start(frame.code.value(), code)) return StackEnd::root;
  if (frame.found != Found::registers && frame.code.is_return()) return std::nullopt;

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

}  // namespace hotstack
