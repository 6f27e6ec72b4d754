// What a file says about where its debug information went.
#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "elf/elf_file.h"

namespace hotstack {

bool has_dwarf(const ElfFile& file);
// Whether it names more than what it exports.
bool has_full_symbols(const ElfFile& file);

// .gnu_debuglink: the name of the separate debug file, and that file's checksum.
struct DebugLink {
  std::string name;
  uint32_t crc = 0;
};
std::optional<DebugLink> debug_link(const ElfFile& file);
uint32_t debug_link_crc(const ElfFile& file);

// The file into which dwz moved what several debug files have in common.
struct SupplementLink {
  std::string path;
  std::string id;  // in hexadecimal
};
std::optional<SupplementLink> supplement_link(const ElfFile& file);
// What links to `file` give as its id.
std::string supplement_id(const ElfFile& file);

// MiniDebugInfo: a compressed file of symbols inside the file.
bool has_mini_debug_info(const ElfFile& file);
// About what opening it takes.
uint64_t mini_debug_info_memory(const ElfFile& file);
// libdwfl unpacks it with no limit, so this must be asked first.
bool mini_debug_info_is_sound(const ElfFile& file);

}  // namespace hotstack
