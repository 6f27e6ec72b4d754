#include "elf/debug_links.h"

#include <elfutils/libdwelf.h>
#include <libdeflate.h>

#include "arch/byte_reader.h"
#include "elf/decompress.h"
#include "elf/dwarf/dwarf_sections.h"

namespace hotstack {
namespace {

// DWARF 5's form of the link stands in both files; in the supplement itself the path is empty.
std::optional<SupplementLink> read_debug_sup(const ElfFile& file) {
  DwarfSections sections(file);
  ByteReader reader(sections.get("sup"));
  reader.take(3);  // the version, and which of the two files this is
  const std::string_view path = reader.text();
  const std::string_view id = reader.take(reader.uleb());
  if (!reader.ok()) return std::nullopt;
  return SupplementLink{std::string(path), to_hex(id)};
}

}  // namespace

bool has_dwarf(const ElfFile& file) { return DwarfSections(file).has("info"); }

bool has_full_symbols(const ElfFile& file) { return file.section(".symtab") != nullptr; }

std::optional<DebugLink> debug_link(const ElfFile& file) {
  uint32_t crc = 0;
  const char* name = dwelf_elf_gnu_debuglink(file.handle(), &crc);
  if (name == nullptr || *name == '\0') return std::nullopt;
  return DebugLink{name, crc};
}

uint32_t debug_link_crc(const ElfFile& file) {
  return libdeflate_crc32(0, file.contents().data(), file.contents().size());
}

std::optional<SupplementLink> supplement_link(const ElfFile& file) {
  const Section* section = file.section(".gnu_debugaltlink");
  if (section == nullptr) return read_debug_sup(file);
  ByteReader reader(section->bytes);
  const std::string_view path = reader.text();
  return SupplementLink{std::string(path), to_hex(reader.rest())};
}

std::string supplement_id(const ElfFile& file) {
  const auto own = read_debug_sup(file);
  return own && own->path.empty() ? own->id : file.build_id();
}

bool has_mini_debug_info(const ElfFile& file) { return file.section(".gnu_debugdata") != nullptr; }

uint64_t mini_debug_info_memory(const ElfFile& file) {
  // Symbols shrink about eight times, and the decoder's dictionary holds them once more.
  return 16 * file.section(".gnu_debugdata")->bytes.size();
}

bool mini_debug_info_is_sound(const ElfFile& file) {
  return unpacked_size_of_xz(file.section(".gnu_debugdata")->bytes).has_value();
}

}  // namespace hotstack
