#include "arch/instruction.h"

#include "arch/aarch64/encoding.h"

namespace hotstack {
namespace {

using a64::Word;
using Effect = Instruction::Effect;

Instruction control_effect(Word word) {
  const auto to = [&](Effect effect, unsigned lowest, unsigned width) {
    return Instruction{effect, 0, (word.signed_field(lowest, width) - 1) * int64_t{a64::kSize}};
  };
  if (word.is(0xfc000000, 0x14000000)) return to(Effect::jump, 0, 26);
  if (word.is(0xfc000000, 0x94000000)) return to(Effect::call, 0, 26);
  if (word.is(0xff000000, 0x54000000) || word.is(0x7e000000, 0x34000000)) {
    return to(Effect::branch, 5, 19);
  }
  if (word.is(0x7e000000, 0x36000000)) return to(Effect::branch, 5, 14);
  // Through a register, whose signature may be checked.
  if (word.is(0xfeff0000, 0xd61f0000)) return {Effect::jump_indirect};
  if (word.is(0xfeff0000, 0xd63f0000)) return {Effect::call};
  if (word.is(0xffff0000, 0xd65f0000)) return {Effect::ret};
  if (word.is(0xff000000, 0xd4000000) && word.bits != a64::kSupervisorCall) return {Effect::stop};
  return {word.bits == 0xd503201f ? Effect::padding : Effect::none};
}

// Of a load or store whose base is the stack pointer.
Instruction stack_access_effect(Word word) {
  const bool pair = word.is(0x38000000, 0x28000000);
  const bool vector = word.field(26, 1) != 0;
  unsigned indexing = 0;  // 1 if the base moves afterwards, 3 if before
  int64_t offset = 0;
  if (pair) {
    indexing = word.field(23, 2);
    offset = word.signed_field(15, 7) * (4 << (vector ? word.field(30, 2) : word.field(31, 1)));
  } else if (word.is(0x3b200000, 0x38000000)) {
    indexing = word.field(10, 2);
    offset = word.signed_field(12, 9);
  } else if (word.is(0x3b000000, 0x39000000)) {
    offset = int64_t{word.field(10, 12)} << word.field(30, 2);
  } else {
    return {Effect::none};
  }
  Instruction instruction{Effect::none};
  if (indexing % 2 == 1) instruction = {Effect::add_to_sp, 0, offset};
  if (vector || word.field(30, 2) != (pair ? 2 : 3)) return instruction;

  instruction.slots.loaded = word.field(22, 1) != 0;
  const auto note = [&](unsigned number, int64_t above) {
    const auto slot = static_cast<int16_t>((indexing == 1 ? 0 : offset) + above);
    if (number == kLinkRegister) instruction.slots.link = slot;
    if (number == kFramePointer) instruction.slots.fp = slot;
  };
  note(word.target(), 0);
  if (pair) note(word.second_target(), kSlotSize);
  return instruction;
}

Instruction arithmetic_effect(Word word) {
  const bool to_sp = word.target() == kStackPointer;
  if (const auto amount = word.addend()) {
    if (word.base() == kStackPointer && to_sp) return {Effect::add_to_sp, 0, *amount};
    if (word.base() == kStackPointer && word.target() == kFramePointer) {
      return {Effect::fp_from_sp, 0, *amount};
    }
    if (word.base() == kFramePointer && to_sp) return {Effect::sp_from_fp, 0, *amount};
    return {to_sp ? Effect::lose_sp : Effect::none};
  }
  // Adding a register, masking, and adding a vector's length. Elsewhere 31 stands for zero.
  const bool can_write_sp = word.is(0xbfe00000, 0x8b200000) || word.is(0xff800000, 0x92000000) ||
                            word.is(0xffa0f000, 0x04205000);
  return {to_sp && can_write_sp ? Effect::lose_sp : Effect::none};
}

Instruction effect_of(Word word) {
  if (word.is(0x1e000000, 0)) return {};  // reserved, as a word of zeros is
  if (word.is(0x1c000000, 0x14000000)) return control_effect(word);
  if (!word.accesses_memory()) return arithmetic_effect(word);
  return word.base() == kStackPointer ? stack_access_effect(word) : Instruction{Effect::none};
}

// A frame too large for one instruction has its size put into a register first.
std::optional<int64_t> large_step_in(std::string_view bytes) {
  const Word move = a64::word_in(bytes, 0);
  const Word step = a64::word_in(bytes, a64::kSize);
  if (!move.is(0xffe00000, 0xd2800000) || !step.is(0xbfe0ffff, 0x8b2063ff) ||
      step.field(16, 5) != move.target()) {
    return std::nullopt;
  }
  const int64_t amount = move.field(5, 16);
  return step.field(30, 1) != 0 ? -amount : amount;
}

}  // namespace

Instruction decode_instruction(std::string_view bytes) {
  if (const auto amount = large_step_in(bytes)) return {Effect::add_to_sp, 2 * a64::kSize, *amount};
  Instruction instruction = effect_of(a64::word_in(bytes, 0));
  if (instruction.effect != Effect::stop) instruction.size = a64::kSize;
  return instruction;
}

}  // namespace hotstack
