#include "elf/plt.h"

#include <elf.h>

#include <algorithm>

#include "arch/byte_reader.h"
#include "arch/code_patterns.h"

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
      if (ELF64_R_TYPE(entry.r_info) == kResolverRelocation) {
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

bool is_plt_with(const Section& section, uint64_t address) {
  return (section.name.starts_with(".plt") || section.name == ".iplt") &&
         section.range.contains(address);
}

}  // namespace

bool is_in_plt(const ElfFile& file, uint64_t address) {
  return std::ranges::any_of(file.sections(),
                             [&](const Section& section) { return is_plt_with(section, address); });
}

std::vector<uint64_t> slots_filled_with(const ElfFile& file, std::string_view name,
                                        std::optional<uint64_t> resolver) {
  constexpr size_t kMostSlots = 16;
  const auto& sections = file.sections();
  std::vector<uint64_t> slots;
  for (const Section& table : sections) {
    if (table.type != SHT_RELA || table.link >= sections.size()) continue;
    const Section& imports = sections[table.link];
    const std::string_view names =
        imports.link < sections.size() ? sections[imports.link].bytes : "";
    for (ByteReader reader(table.bytes); !reader.empty() && slots.size() < kMostSlots;) {
      const auto entry = reader.read<Elf64_Rela>();
      ByteReader symbol(imports.bytes, ELF64_R_SYM(entry.r_info) * sizeof(Elf64_Sym));
      if (ELF64_R_TYPE(entry.r_info) == kResolverRelocation) {
        if (resolver == static_cast<uint64_t>(entry.r_addend))
          slots.insert(slots.begin(), entry.r_offset);
      } else if (entry.r_addend == 0 && text_at(names, symbol.read<Elf64_Sym>().st_name) == name) {
        slots.push_back(entry.r_offset);
      }
    }
  }
  return slots;
}

std::optional<std::string_view> plt_target(const ElfFile& file, const SymbolTable& symbols,
                                           uint64_t address) {
  const auto plt = std::ranges::find_if(
      file.sections(), [&](const Section& section) { return is_plt_with(section, address); });
  if (plt == file.sections().end()) return std::nullopt;
  const uint64_t offset = address - plt->range.start;
  auto slot = slot_of_stub(*plt, offset & ~uint64_t{7});
  if (!slot) slot = slot_of_stub(*plt, offset & ~uint64_t{15});
  return slot ? what_fills(file, symbols, *slot) : "";
}

}  // namespace hotstack
