#include "elf/dwarf_sections.h"

#include <elf.h>

#include <cstring>

#include "elf/byte_reader.h"

namespace hotstack {
namespace {

// Does for an object file what a linker would: a JIT compiler sets only the sections' addresses.
void relocate(const ElfFile& file, const Section& relocations, OwnedBytes& target) {
  const auto& sections = file.sections();
  if (relocations.link >= sections.size()) return;
  for (ByteReader reader(relocations.bytes); !reader.empty();) {
    const auto entry = reader.read<Elf64_Rela>();
    const auto symbol =
        ByteReader(sections[relocations.link].bytes, ELF64_R_SYM(entry.r_info) * sizeof(Elf64_Sym))
            .read<Elf64_Sym>();
    const uint32_t type = ELF64_R_TYPE(entry.r_info);
    if ((type != R_X86_64_64 && type != R_X86_64_32) || symbol.st_shndx >= sections.size())
      continue;
    const size_t width = type == R_X86_64_64 ? 8 : 4;
    if (slice(target.view(), entry.r_offset).size() < width) continue;
    const Section& home = sections[symbol.st_shndx];
    const uint64_t base = (home.flags & SHF_ALLOC) != 0 ? home.range.start : 0;
    const uint64_t value = base + symbol.st_value + entry.r_addend;
    std::memcpy(target.data.get() + entry.r_offset, &value, width);
  }
}

}  // namespace

const Section* DwarfSections::find(const std::string& name) const {
  const Section* section = file_.section(".debug_" + name);
  return section != nullptr ? section : file_.section(".zdebug_" + name);
}

uint64_t DwarfSections::memory_for(const std::string& name) const {
  const Section* section = find(name);
  return section != nullptr && is_compressed(*section) ? unpacked_size(*section) : 0;
}

std::string_view DwarfSections::get(const std::string& name) {
  const Section* section = find(name);
  if (section == nullptr) return {};
  // A .dwo file is an object file too, but has nothing to relocate.
  const bool unlinked = file_.relocatable() && !name.ends_with(".dwo");
  if (!is_compressed(*section) && !unlinked) return section->bytes;
  const auto [entry, fresh] = loaded_.try_emplace(section);
  if (fresh) entry->second = load(*section);
  return entry->second.view();
}

OwnedBytes DwarfSections::load(const Section& section) {
  OwnedBytes bytes;
  if (!is_compressed(section)) {
    bytes = {std::make_unique<char[]>(section.bytes.size()), section.bytes.size()};
    section.bytes.copy(bytes.data.get(), bytes.size);
  } else if (auto plain = decompress(section)) {
    bytes = std::move(*plain);
  } else {
    damaged_ = true;
  }
  if (!file_.relocatable()) return bytes;
  const size_t number = &section - file_.sections().data();
  for (const Section& other : file_.sections()) {
    if (other.type == SHT_RELA && other.info == number) relocate(file_, other, bytes);
  }
  return bytes;
}

}  // namespace hotstack
