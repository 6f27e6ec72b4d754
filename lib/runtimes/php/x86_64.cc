#include "runtimes/php/x86_64.h"

#include "arch/instruction.h"

namespace hotstack::php {

Address opline_register(const Registers& registers) {
  constexpr unsigned kR15 = 15;
  return {registers.get(kR15).value_or(0)};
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
