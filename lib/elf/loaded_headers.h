// What an ELF file says of itself in its first bytes, which is all of it that is sure to be in a
// process's memory or in a core file.
#pragma once

#include <elf.h>

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace hotstack {

struct ElfNote {
  std::string_view owner;  // "GNU", "CORE"
  uint32_t type = 0;
  std::string_view content;
};

// Removes the whole notes from the start of `bytes`, and returns them.
std::vector<ElfNote> take_notes(std::string_view& bytes, uint64_t alignment = 4);

// None unless `start` begins a 64-bit ELF file and holds all of them.
std::vector<Elf64_Phdr> program_headers_in(std::string_view start);
// In hexadecimal; empty unless `start` holds one.
std::string build_id_in(std::string_view start);

}  // namespace hotstack
