#pragma once

#include <map>
#include <string>
#include <string_view>

#include "elf/decompress.h"
#include "elf/elf_file.h"

namespace hotstack {

// The .debug_* sections of a file, each decompressed when it is first asked for. Names are given
// without that prefix: "info", "str.dwo". The file must outlive it.
class DwarfSections {
 public:
  explicit DwarfSections(const ElfFile& file) : file_(file) {}

  bool has(const std::string& name) const { return find(name) != nullptr; }
  // Empty if the section is absent or damaged.
  std::string_view get(const std::string& name);
  // What `get` would allocate.
  uint64_t memory_for(const std::string& name) const;
  bool damaged() const { return damaged_; }

 private:
  const Section* find(const std::string& name) const;

  const ElfFile& file_;
  std::map<const Section*, OwnedBytes> loaded_;
  bool damaged_ = false;
};

}  // namespace hotstack
