#include "arch/code_patterns.h"
#include "arch/instruction.h"
#include "unwind/step.h"

namespace hotstack {
namespace {

// Neither the dynamic loader's _start nor musl's has a table to say that it is the outermost.
bool runs_on_from_entry_point(Address pc, CodeMap& code) {
  using enum Instruction::Effect;
  constexpr uint64_t kEntrySize = 128;
  const auto entry = code.entry_of(pc);
  if (!entry || pc - *entry >= kEntrySize) return false;
  const std::string bytes = code.bytes_at(*entry, pc - *entry + Instruction::kLongest);
  for (InstructionSweep sweep(bytes); const auto instruction = sweep.next();) {
    if (sweep.offset() > pc - *entry) return true;
    const auto effect = instruction->effect;
    if (effect == stop || effect == ret || effect == jump || effect == jump_indirect) break;
  }
  return false;
}

}  // namespace

std::optional<Step> step_at_start(const RawFrame& frame, CodeMap& code, StackReader& /*stack*/) {
  const Address pc = frame.code.inside();
  if (runs_on_from_entry_point(pc, code)) return StackEnd::root;
  if (follows_thread_start(frame.code.value(), code)) return StackEnd::root;
  return std::nullopt;
}

}  // namespace hotstack
