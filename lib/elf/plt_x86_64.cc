#include "elf/plt_x86_64.h"

#include <elf.h>

#include <algorithm>

#include "elf/byte_reader.h"

namespace hotstack {
namespace {

std::optional<uint64_t> slot_of_stub(const Section& plt, uint64_t offset) {
  const auto distance = stub_slot_distance(slice(plt.bytes, offset, 16));
  if (!distance) return std::nullopt;
  return plt.range.start + offset + *distance;
}

std::string_view what_fills(const ElfFile& file, const SymbolTable& symbols, uint64_t slot) {
  const auto& sections = file.sections();
  for (const char* name : {".rela.plt", ".rela.dyn"}) {
    const Section* table = file.section(name);
    if (table == nullptr || table->link >= sections.size()) continue;
    for (ByteReader reader(table->bytes); !reader.empty();) {
      const auto entry = reader.read<Elf64_Rela>();
      if (entry.r_offset != slot) continue;
      if (ELF64_R_TYPE(entry.r_info) == R_X86_64_IRELATIVE) {
        const Symbol* resolver = symbols.find(entry.r_addend);
        return resolver != nullptr ? resolver->name : "";
      }
      const Section& imports = sections[table->link];
      if (imports.link >= sections.size()) return "";
      ByteReader symbol(imports.bytes, ELF64_R_SYM(entry.r_info) * sizeof(Elf64_Sym));
      return text_at(sections[imports.link].bytes, symbol.read<Elf64_Sym>().st_name);
    }
  }
  return "";
}

}  // namespace

std::optional<std::string_view> plt_target(const ElfFile& file, const SymbolTable& symbols,
                                           uint64_t address) {
  const auto plt = std::ranges::find_if(file.sections(), [&](const Section& section) {
    return (section.name.starts_with(".plt") || section.name == ".iplt") &&
           section.range.contains(address);
  });
  if (plt == file.sections().end()) return std::nullopt;
  const uint64_t offset = address - plt->range.start;
  auto slot = slot_of_stub(*plt, offset & ~uint64_t{7});
  if (!slot) slot = slot_of_stub(*plt, offset & ~uint64_t{15});
  return slot ? what_fills(file, symbols, *slot) : "";
}

std::optional<int64_t> stub_slot_distance(std::string_view code) {
  constexpr int64_t kJumpSize = 6;
  std::string_view jump = code;
  if (jump.starts_with("\xf3\x0f\x1e\xfa")) jump.remove_prefix(4);
  if (jump.starts_with('\xf2')) jump.remove_prefix(1);
  if (!jump.starts_with("\xff\x25")) return std::nullopt;
  return (jump.data() - code.data()) + kJumpSize + ByteReader(jump, 2).read<int32_t>();
}

}  // namespace hotstack
