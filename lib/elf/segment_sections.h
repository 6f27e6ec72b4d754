#pragma once

#include <vector>

#include "elf/elf_file.h"

namespace hotstack {

// Stand-ins for the sections of a file that has lost its section headers, as `sstrip` leaves it and
// as it is in memory. They are what the loader knows: the segments, as .text, .rodata and .data,
// and the tables of the dynamic segment. None if the file has no code.
std::vector<Section> sections_from_segments(const ElfFile& file);

}  // namespace hotstack
