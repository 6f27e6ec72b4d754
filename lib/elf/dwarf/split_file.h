#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <utility>

#include "elf/dwarf/dwarf_sections.h"
#include "elf/elf_file.h"

namespace hotstack {

// With -gsplit-dwarf a program keeps a skeleton of each unit, which says where the rest is.
struct SplitUnitLink {
  std::string path;       // of the .dwo file, often relative
  std::string directory;  // where it was compiled
  uint64_t id = 0;
};

// A .dwo file, which holds one unit, or a .dwp package of many.
struct SplitFile {
  explicit SplitFile(std::unique_ptr<ElfFile> opened) : file(std::move(opened)), sections(*file) {}

  std::unique_ptr<ElfFile> file;
  DwarfSections sections;
};

}  // namespace hotstack
