#include "runtimes/julia/machine.h"

#include <elf.h>

#include <cstring>

#include "arch/byte_reader.h"
#include "elf/elf_file.h"

namespace hotstack::julia {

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
    const size_t width = type == kLongDistanceRelocation    ? 8
                         : type == kShortDistanceRelocation ? 4
                                                            : 0;
    if (width == 0 || symbol.st_shndx >= sections.size()) continue;
    if (slice(table->bytes, entry.r_offset).size() < width) return false;
    const uint64_t value = sections[symbol.st_shndx].range.start + symbol.st_value +
                           entry.r_addend - (table->range.start + entry.r_offset);
    std::memcpy(bytes + entry.r_offset, &value, width);
  }
  return true;
}

}  // namespace hotstack::julia
