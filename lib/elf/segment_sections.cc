#include "elf/segment_sections.h"

#include <gelf.h>

#include <algorithm>
#include <map>

#include "arch/byte_reader.h"

namespace hotstack {
namespace {

using DynamicTags = std::map<int64_t, uint64_t>;

DynamicTags read_dynamic_tags(std::string_view bytes) {
  DynamicTags tags;
  for (ByteReader reader(bytes); !reader.empty();) {
    const auto entry = reader.read<Elf64_Dyn>();
    if (entry.d_tag == DT_NULL) break;
    if (entry.d_tag <= DT_JMPREL || entry.d_tag == DT_VERSYM) {
      tags[entry.d_tag] = entry.d_un.d_val;
    }
  }
  return tags;
}

Section stand_in(std::string_view name, uint32_t type, uint64_t address, std::string_view bytes) {
  return {.name = name, .type = type, .range = {address, address + bytes.size()}, .bytes = bytes};
}

void add_dynamic_tables(const ElfFile& file, DynamicTags tags, std::vector<Section>& sections) {
  const auto table = [&](int64_t tag, uint64_t size = SIZE_MAX) {
    return tags[tag] != 0 ? file.bytes_at(file.linked_address(tags[tag]), size) : "";
  };
  const auto add = [&](const char* name, uint32_t type, int64_t tag, uint64_t size, size_t link) {
    sections.push_back(stand_in(name, type, file.linked_address(tags[tag]), table(tag, size)));
    sections.back().link = link;
    return sections.size() - 1;
  };
  // Two of these state no size, and are read only by the numbers of symbols.
  const size_t names = add(".dynstr", SHT_STRTAB, DT_STRTAB, tags[DT_STRSZ], 0);
  const size_t symbols = add(".dynsym", SHT_DYNSYM, DT_SYMTAB, SIZE_MAX, names);
  add(".gnu.version", SHT_GNU_versym, DT_VERSYM, SIZE_MAX, symbols);
  add(".rela.dyn", SHT_RELA, DT_RELA, tags[DT_RELASZ], symbols);
}

}  // namespace

std::vector<Section> sections_from_segments(const ElfFile& file) {
  std::vector<Section> sections(1);
  GElf_Phdr segment;
  for (int i = 0; gelf_getphdr(file.handle(), i, &segment) != nullptr; ++i) {
    const std::string_view bytes = slice(file.contents(), segment.p_offset, segment.p_filesz);
    const auto is_symbols = [](const Section& section) { return section.type == SHT_DYNSYM; };
    if (segment.p_type == PT_DYNAMIC && std::ranges::none_of(sections, is_symbols)) {
      add_dynamic_tables(file, read_dynamic_tags(bytes), sections);
    }
    if (segment.p_type != PT_LOAD || bytes.empty()) continue;
    const bool code = (segment.p_flags & PF_X) != 0;
    const char* data_name = (segment.p_flags & PF_W) != 0 ? ".data" : ".rodata";
    sections.push_back(stand_in(code ? ".text" : data_name, SHT_PROGBITS, segment.p_vaddr, bytes));
    sections.back().flags = code ? SHF_EXECINSTR : 0;
  }
  if (std::ranges::none_of(sections, &Section::executable)) sections.clear();
  return sections;
}

}  // namespace hotstack
