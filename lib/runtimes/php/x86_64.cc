#include "runtimes/php/x86_64.h"

#include "arch/byte_reader.h"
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

std::vector<Address> loaded_variables(std::string_view code, Address start) {
  constexpr size_t kLoadSize = 6;  // mov disp32(%rip), REGISTER
  std::vector<Address> variables;
  for (size_t at = 0; at + kLoadSize <= code.size(); ++at) {
    if (code[at] != '\x8b' || (code[at + 1] & 0xc7) != 5) continue;
    const int64_t distance = value_in<int32_t>(code, at + 2).value_or(0);
    variables.push_back(start + at + kLoadSize + static_cast<uint64_t>(distance));
  }
  return variables;
}

}  // namespace hotstack::php
