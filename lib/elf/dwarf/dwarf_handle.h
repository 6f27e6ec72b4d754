#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "elf/elf_file.h"

struct Dwarf;

namespace hotstack {

// libdw, shown only the sections that we choose. Given a whole file, it would decompress every
// debug section at once, know no zstd before 0.189, and open whatever paths the file names for its
// dwz and split parts, outside the target's root.
class DwarfHandle {
 public:
  struct Part {
    std::string name;        // without ".debug_"
    std::string_view bytes;  // must outlive the handle
  };

  explicit DwarfHandle(const std::vector<Part>& parts);

  // Null if the parts hold no DWARF.
  Dwarf* get() const { return dwarf_.get(); }

 private:
  std::unique_ptr<ElfFile> shell_;
  std::unique_ptr<Dwarf, int (*)(Dwarf*)> dwarf_;
};

// An ELF file that has those sections and no others.
std::unique_ptr<ElfFile> select_dwarf(const std::vector<DwarfHandle::Part>& parts);

}  // namespace hotstack
