#include "runtimes/julia/machine.h"

#include "arch/byte_reader.h"
#include "arch/instruction.h"

namespace hotstack::julia {
namespace {

// For `mov %rdi, X`, where X is a register that calls preserve or a slot of the frame.
std::optional<ArgumentHome> home_by_move(std::string_view instruction) {
  ByteReader reader(instruction);
  const uint8_t prefix = reader.u8();
  if ((prefix & 0xfe) != 0x48 || reader.u8() != 0x89) return std::nullopt;
  const uint8_t operands = reader.u8();
  if ((operands >> 3 & 7) != 7) return std::nullopt;
  const unsigned base = kDwarfNumbers[(prefix & 1) << 3 | (operands & 7)];
  const int mode = operands >> 6;
  if (mode == 3 && (kCalleeSaved >> base & 1) != 0) return ArgumentHome{base};
  if (mode == 1 && base == kFramePointer) return ArgumentHome{base, reader.read<int8_t>()};
  if (mode == 2 && base == kFramePointer) return ArgumentHome{base, reader.read<int32_t>()};
  return std::nullopt;
}

}  // namespace

std::optional<ArgumentHome> ArgumentHome::find(std::string_view code) {
  using enum Instruction::Effect;
  while (!code.empty()) {
    const Instruction instruction = decode_instruction(code);
    const auto effect = instruction.effect;
    if (effect == stop || effect == call || effect == ret || effect == jump) break;
    if (const auto home = home_by_move(code.substr(0, instruction.size))) return home;
    code = slice(code, instruction.size);
  }
  return std::nullopt;
}

}  // namespace hotstack::julia
