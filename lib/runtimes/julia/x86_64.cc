#include "runtimes/julia/x86_64.h"

#include <elf.h>

#include <array>
#include <cstring>

#include "arch/byte_reader.h"
#include "arch/code_patterns.h"
#include "arch/instruction.h"
#include "elf/elf_file.h"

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

Address ArgumentHome::read(const Registers& registers, const CopiedMemory& stack) const {
  const Address value{registers.get(base).value_or(0)};
  return offset ? Address{stack.word_at(value + *offset).value_or(0)} : value;
}

std::vector<Address> preserved_values(const Registers& registers) {
  std::vector<Address> values;
  for (unsigned number = 0; kCalleeSaved >> number != 0; ++number) {
    const auto value = registers.get(number);
    if (value && (kCalleeSaved >> number & 1) != 0) values.push_back({*value});
  }
  return values;
}

bool link_unwind_table(std::string& image) {
  const auto file = ElfFile::from_image(image);
  if (!file || file->damaged() || !file->relocatable()) return false;
  const Section* table = file->section(".eh_frame");
  const Section* relocations = file->section(".rela.eh_frame");
  const auto& sections = file->sections();
  if (table == nullptr || relocations == nullptr || relocations->link >= sections.size()) {
    return true;
  }
  char* bytes = image.data() + (table->bytes.data() - file->contents().data());
  for (ByteReader reader(relocations->bytes); !reader.empty();) {
    const auto entry = reader.read<Elf64_Rela>();
    const auto symbol =
        ByteReader(sections[relocations->link].bytes, ELF64_R_SYM(entry.r_info) * sizeof(Elf64_Sym))
            .read<Elf64_Sym>();
    const uint32_t type = ELF64_R_TYPE(entry.r_info);
    const size_t width = type == R_X86_64_PC64 ? 8 : type == R_X86_64_PC32 ? 4 : 0;
    if (width == 0 || symbol.st_shndx >= sections.size()) continue;
    if (slice(table->bytes, entry.r_offset).size() < width) return false;
    const uint64_t value = sections[symbol.st_shndx].range.start + symbol.st_value +
                           entry.r_addend - (table->range.start + entry.r_offset);
    std::memcpy(bytes + entry.r_offset, &value, width);
  }
  return true;
}

}  // namespace hotstack::julia
