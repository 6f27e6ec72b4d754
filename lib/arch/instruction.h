#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>
#include <string_view>

#include "arch/machine.h"

namespace hotstack {

// What one instruction does to the flow of control, the stack pointer and the frame pointer.
struct Instruction {
  enum class Effect : uint8_t {
    none,
    padding,  // none either
    stop,     // a trap, or no instruction at all
    call,     // of what is `amount` after the instruction's end; 0 if that is not known
    ret,
    jump,    // by `amount`, likewise
    branch,  // the same, or not
    jump_indirect,
    push,
    pop,
    push_fp,
    pop_fp,
    leave,
    add_to_sp,   // sp += amount
    mask_sp,     // sp &= amount
    sp_from_fp,  // sp = fp + amount
    fp_from_sp,  // fp = sp + amount
    lose_sp,     // sp changes by what only a run would tell
  };

  // Where a machine with a link register keeps that and the frame pointer in memory.
  struct Slots {
    bool loaded = false;  // else stored
    // From the stack pointer as it is before the instruction.
    std::optional<int16_t> link;
    std::optional<int16_t> fp;
  };

  static constexpr size_t kLongest = 15;

  Effect effect = Effect::stop;
  uint8_t size = 0;
  int64_t amount = 0;
  Slots slots;
};

// The instruction at the start of `bytes`.
Instruction decode_instruction(std::string_view bytes);

// Each instruction of some code in turn, whether or not it can be reached.
class InstructionSweep {
 public:
  explicit InstructionSweep(std::string_view code) : code_(code) {}

  std::optional<Instruction> next() {
    if (offset_ >= code_.size()) return std::nullopt;
    const Instruction instruction = decode_instruction(code_.substr(offset_));
    offset_ += std::max<size_t>(instruction.size, kInstructionAlignment);
    return instruction;
  }
  // Of the end of the latest.
  size_t offset() const { return offset_; }

 private:
  std::string_view code_;
  size_t offset_ = 0;
};

}  // namespace hotstack
