#include "arch/aarch64/encoding.h"
#include "arch/instruction.h"
#include "runtimes/hotspot/machine.h"

namespace hotstack::hotspot {
namespace {

using Effect = Instruction::Effect;

bool ends_path(Effect effect) {
  return effect == Effect::stop || effect == Effect::ret || effect == Effect::jump ||
         effect == Effect::jump_indirect;
}

}  // namespace

// A prologue lowers the stack pointer, and stores the frame pointer and the link at the frame's
// top.
std::optional<PartialFrame> frame_in_prologue(std::string_view code, uint64_t done,
                                              uint64_t frame_size) {
  PartialFrame frame;
  for (uint64_t at = 0; at <= done && !(frame.has_return_address && frame.size >= frame_size);) {
    if (at == done) return frame;
    const Instruction instruction = decode_instruction(slice(code, at));
    // When the JVM gives a method up, it writes a jump over its first instruction.
    if (ends_path(instruction.effect) || instruction.effect == Effect::lose_sp) break;
    if (instruction.effect == Effect::add_to_sp) frame.size -= instruction.amount;
    if (frame.has_return_address || instruction.slots.link) frame = PartialFrame::whole(frame.size);
    at += instruction.size;
  }
  return std::nullopt;
}

Outlook look_ahead(Address pc, AddressRange method, const CodeReader& read) {
  constexpr size_t kLongestPath = 128;
  Outlook outlook;
  PartialFrame frame;
  InstructionWindow window(read);
  while (outlook.path.size() < kLongestPath) {
    outlook.path.push_back(pc);
    const auto [effect, size, amount, slots] = window.at(pc);
    pc = pc + size + (effect == Effect::jump ? amount : 0);
    if (effect == Effect::ret || (effect == Effect::jump && !method.contains(pc))) {
      outlook.exit = frame.has_return_address ? PartialFrame::whole(frame.size) : frame;
      break;
    }
    if (effect == Effect::call) outlook.path.push_back(pc);
    if (effect == Effect::call || effect == Effect::lose_sp ||
        (ends_path(effect) && effect != Effect::jump))
      break;
    if (effect == Effect::add_to_sp) frame.size += amount;
    if (slots.loaded && slots.link) frame.has_return_address = true;
  }
  return outlook;
}

// The frame is filled from its far end, and the frame pointer is set once most of it is there.
FrameSetUp interpreter_frame_set_up(std::string_view codelet) {
  for (InstructionSweep sweep(codelet); const auto instruction = sweep.next();) {
    if (instruction->effect == Effect::fp_from_sp && instruction->amount > 0) {
      return {sweep.offset() - a64::kSize, sweep.offset()};
    }
  }
  return {};
}

// After `ldp x29, x30, [sp], #16`, the caller's stack pointer comes from a register.
std::optional<InterpreterExit> interpreter_exit(std::string_view codelet, size_t offset) {
  constexpr size_t kLongestExit = 160;
  std::optional<size_t> left;
  for (size_t at = offset; !left && at >= a64::kSize && offset - at < kLongestExit;
       at -= a64::kSize) {
    const Instruction before = decode_instruction(slice(codelet, at - a64::kSize, a64::kSize));
    if (ends_path(before.effect) || before.effect == Effect::call) break;
    if (before.slots.loaded && before.slots.link && before.slots.fp) left = at;
  }
  if (!left) return std::nullopt;
  for (size_t at = *left; at - *left < kLongestExit; at += a64::kSize) {
    const Effect effect = decode_instruction(slice(codelet, at, a64::kSize)).effect;
    if (ends_path(effect) || effect == Effect::call) break;
    if (effect != Effect::lose_sp) continue;
    InterpreterExit exit{.pc_register = kLinkRegister};
    if (offset <= at) exit.sp_register = a64::word_in(codelet, at).base();
    return exit;
  }
  return std::nullopt;
}

}  // namespace hotstack::hotspot
