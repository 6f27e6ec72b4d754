#include "elf/dwarf/dwarf_sections.h"

namespace hotstack {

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
  if (!is_compressed(*section)) return section->bytes;
  const auto [entry, fresh] = loaded_.try_emplace(section);
  if (fresh) {
    std::optional<OwnedBytes> plain = decompress(*section);
    damaged_ = damaged_ || !plain;
    if (plain) entry->second = std::move(*plain);
  }
  return entry->second.view();
}

}  // namespace hotstack
