#include "arch/code_patterns.h"

#include "arch/instruction.h"

namespace hotstack {

Jumps jumps_in(std::string_view function, Address start) {
  using Effect = Instruction::Effect;
  Jumps jumps;
  for (InstructionSweep sweep(function); const auto instruction = sweep.next();) {
    if (instruction->effect == Effect::jump_indirect) jumps.indirect = true;
    if (instruction->effect == Effect::jump || instruction->effect == Effect::branch) {
      jumps.targets.push_back(start + sweep.offset() + instruction->amount);
    }
  }
  return jumps;
}

}  // namespace hotstack
