#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "elf/elf_file.h"

namespace hotstack {

// Where each function begins and ends, from the entries of .eh_frame. It needs no symbols.
class FunctionIndex {
 public:
  explicit FunctionIndex(const ElfFile& file);

  std::optional<FileRange> function_at(uint64_t address) const;
  // The bytes of code that have an entry.
  uint64_t covered_size() const;

 private:
  std::vector<FileRange> functions_;  // by start
};

}  // namespace hotstack
