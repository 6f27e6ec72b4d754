#include "walk/clues.h"

#include <algorithm>

#include "arch/byte_reader.h"
#include "arch/instruction.h"
#include "arch/syscall_name.h"
#include "unwind/return_slot.h"

namespace hotstack {
namespace {

// Whether the call that ends at `offset` in `function` repeats an earlier one that has not been
// undone. Whatever is called both between the two and afterwards may be what undoes it.
bool nests_call(std::string_view function, size_t offset) {
  std::vector<int64_t> before;
  std::vector<int64_t> after;
  bool is_call = false;
  for (InstructionSweep sweep(function); const auto next = sweep.next();) {
    if (next->effect != Instruction::Effect::call || next->amount == 0) continue;
    is_call |= sweep.offset() == offset;
    (sweep.offset() <= offset ? before : after)
        .push_back(static_cast<int64_t>(sweep.offset()) + next->amount);
  }
  if (!is_call) return false;
  const auto earlier = std::find(before.rbegin() + 1, before.rend(), before.back());
  return earlier != before.rend() &&
         std::find_first_of(before.rbegin() + 1, earlier, after.begin(), after.end()) == earlier;
}

}  // namespace

std::optional<CallAtHand> call_at_hand(const Snapshot& snapshot, std::span<const RawFrame> frames,
                                       CodeMap& code) {
  const Address pc = snapshot.registers.pc();
  if (snapshot.state != ThreadState::running || !snapshot.has_registers() ||
      !follows_syscall(pc, code)) {
    return std::nullopt;
  }
  std::string name = snapshot.call.syscall;
  if (name.empty()) {
    const auto stack_of = [&](size_t frame) {
      return frame < frames.size() ? snapshot.memory.bytes_at(frames[frame].registers.sp(), 128)
                                   : "";
    };
    name = syscall_name(syscall_number_in(snapshot.registers, stack_of(0), stack_of(2), code));
  }
  if (name.empty()) return std::nullopt;
  return CallAtHand{{std::move(name), arguments_of(snapshot.registers)},
                    result_in(snapshot.registers)};
}

bool is_signal_frame(std::span<const RawFrame> frames, size_t index, CodeMap& code) {
  return index + 1 < frames.size() && !frames[index + 1].code.is_return() &&
         returns_from_signal(frames[index], code);
}

std::optional<MachineFault> handled_fault(const Snapshot& snapshot,
                                          std::span<const RawFrame> frames, CodeMap& code) {
  for (size_t i = 0; i < frames.size(); ++i) {
    if (!is_signal_frame(frames, i, code)) continue;
    return fault_in(snapshot.memory.bytes_at(frames[i].registers.sp(), kSignalFrameSize), code);
  }
  return std::nullopt;
}

std::vector<LockMention> find_mentions(const Snapshot& snapshot, std::span<const RawFrame> frames,
                                       CodeMap& code, std::span<const uint64_t> locks) {
  constexpr size_t kMostFrames = 64;
  constexpr uint64_t kMostBytes = 64 << 10;
  if (frames.empty() || locks.empty()) return {};
  frames = frames.first(std::min(frames.size(), kMostFrames));
  std::vector<uint32_t> functions(locks.size());
  for (const RawFrame& frame : frames) {
    const auto function = code.function_at(frame.code.inside());
    if (!function) continue;
    const Address start = function->start;
    const std::string whole = code.bytes_at(start, std::min(function->size(), kMostBytes));
    const std::string_view passed = std::string_view(whole).substr(0, frame.code.value() - start);
    for (size_t i = 0; i < locks.size(); ++i) {
      // One that takes it again may have been inlined into one that has taken it.
      if (refers_to(passed, start, {locks[i]}))
        functions[i] += nests_call(whole, passed.size()) ? 2 : 1;
    }
  }

  const Address sp = frames.front().registers.sp();
  const std::string_view stack =
      snapshot.memory.bytes_at(sp, std::min(frames.back().registers.sp() - sp, kMostBytes));
  std::vector<LockMention> mentions;
  for (size_t i = 0; i < locks.size(); ++i) {
    bool on_stack = false;
    for (ByteReader words(stack); !words.empty() && !on_stack;) on_stack = words.u64() == locks[i];
    if (on_stack || functions[i] > 0)
      mentions.push_back({.lock = locks[i], .functions = functions[i]});
  }
  return mentions;
}

}  // namespace hotstack
