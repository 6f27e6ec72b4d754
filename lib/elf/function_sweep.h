#pragma once

#include <cstdint>
#include <vector>

#include "elf/elf_file.h"

namespace hotstack {

// Where functions seem to begin in code that has neither symbols nor unwind tables, from one pass
// over its instructions: at the target of a call, and after code that nothing jumps past.
class FunctionSweep {
 public:
  explicit FunctionSweep(const ElfFile& file);

  // `address` itself, outside the file's code.
  uint64_t start_of(uint64_t address) const;

 private:
  const ElfFile& file_;
  std::vector<uint64_t> starts_;
};

}  // namespace hotstack
