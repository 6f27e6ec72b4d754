#pragma once

#include <cstdint>
#include <optional>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "elf/elf_file.h"
#include "elf/range_index.h"

namespace hotstack {

struct Symbol {
  FileRange range;
  std::string_view name;  // mangled, without its version; it points into the file
};

// The functions of .symtab and .dynsym, sorted once. Where there is no memory for that, each `find`
// reads through the tables again. The files must outlive it.
class SymbolTable {
 public:
  explicit SymbolTable(const ElfFile& file) : SymbolTable(std::vector{&file}) {}
  // Of a module and its debug files together.
  explicit SymbolTable(const std::vector<const ElfFile*>& files);

  // The symbol whose extent holds `address`; of aliases, the one that callers would write.
  // The nearest symbol below an address is no evidence, so there is often none.
  // The result lasts until the next call.
  const Symbol* find(uint64_t address) const;
  // What a library exports its internal `name` as, such as fputs for _IO_fputs; else `name`.
  std::string_view public_name(std::string_view name) const;
  // Whether there is a full table, and not only what is exported.
  bool complete() const { return complete_; }

 private:
  // Of all functions, or only of those that decide what is at one address.
  void index(std::optional<uint64_t> only_for) const;

  std::vector<const ElfFile*> files_;
  bool indexed_;
  mutable RangeIndex<Symbol> by_address_;
  mutable std::unordered_map<std::string_view, std::string_view> public_names_;
  mutable bool complete_ = false;
};

// The extent of a variable or function that `file` defines.
std::optional<FileRange> find_symbol(const ElfFile& file, std::string_view name);
// The address of a variable that `file` defines.
std::optional<uint64_t> find_variable(const ElfFile& file, std::string_view name);

}  // namespace hotstack
