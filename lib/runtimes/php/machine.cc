#include "runtimes/php/machine.h"

#include "arch/instruction.h"

namespace hotstack::php {

Address opline_register(const Registers& registers) {
  return {registers.get(by_machine(15U, 28U)).value_or(0)};
}

std::optional<size_t> dispatch_offset(std::string_view loop) {
  InstructionSweep sweep(loop);
  while (const auto instruction = sweep.next()) {
    if (instruction->effect == Instruction::Effect::jump_indirect) {
      return sweep.offset() - instruction->size;
    }
  }
  return std::nullopt;
}

}  // namespace hotstack::php
