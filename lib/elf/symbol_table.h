#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

#include "elf/elf_file.h"

namespace hotstack {

struct Symbol {
  FileRange range;
  std::string_view name;  // mangled; it points into the file
  bool local = false;
};

// The functions of .symtab and .dynsym, sorted once. The file must outlive it.
class SymbolTable {
 public:
  explicit SymbolTable(const ElfFile& file);

  // The symbol whose extent holds `address`; of aliases, the one that callers would write.
  // The nearest symbol below an address is no evidence, so there is often none.
  const Symbol* find(uint64_t address) const;
  // Whether the file still has its full table, and not only what it exports.
  bool complete() const { return complete_; }

 private:
  std::vector<Symbol> symbols_;
  bool complete_ = false;
};

}  // namespace hotstack
