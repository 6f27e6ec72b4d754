#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "elf/dwfl_module.h"
#include "elf/range_index.h"

namespace hotstack {

struct Symbol {
  FileRange range;
  std::string_view name;  // mangled, without its version; it points into the file
};

// The symbols of one file, as libdwfl reads them: those of .symtab, or else those of .dynsym and of
// its MiniDebugInfo. The file must outlive it.
struct FileSymbols {
  enum class MiniDebugInfo : bool { skip, read };

  explicit FileSymbols(const ElfFile& of, MiniDebugInfo mini = MiniDebugInfo::skip);

  const ElfFile* file;
  DwflModule module;
  int count = 0;
};

// The functions among some symbols, sorted once, since libdwfl's lookup is a linear scan. Where
// there is no memory for that, each `find` scans too.
class SymbolTable {
 public:
  explicit SymbolTable(const ElfFile& file) : SymbolTable(FileSymbols(file), nullptr) {}
  // Of a module and its debug file together.
  SymbolTable(FileSymbols own, const ElfFile* debug_file);

  // The symbol whose extent holds `address`; of aliases, the one that callers would write.
  // The nearest symbol below an address is no evidence, so there is often none.
  // The result lasts until the next call.
  const Symbol* find(uint64_t address) const;
  // The same for the variables, which are sorted when first asked for.
  const Symbol* find_variable(uint64_t address);

  // What a library exports its internal `name` as, such as fputs for _IO_fputs; else `name`.
  std::string_view public_name(std::string_view name) const;
  // Whether there is a full table, and not only what is exported.
  bool complete() const { return complete_; }

 private:
  // Of all functions, or only of those that decide what is at one address.
  void index(std::optional<uint64_t> only_for) const;

  std::vector<FileSymbols> files_;
  bool indexed_ = false;
  mutable RangeIndex<Symbol> by_address_;
  mutable std::unordered_map<std::string_view, std::string_view> public_names_;
  mutable bool complete_ = false;
  std::optional<RangeIndex<Symbol>> variables_;
};

struct DefinedSymbol : Symbol {
  enum class Kind : uint8_t { function, indirect, data, per_thread };

  Kind kind = Kind::function;
  bool local = false;
  bool outdated = false;    // a version that is kept for old programs only
  std::string_view source;  // the name of its source file, which only a local one has
};
void for_each_symbol(const FileSymbols& symbols,
                     const std::function<void(const DefinedSymbol&)>& visit);

// The extent of a variable or function that `file` defines.
std::optional<FileRange> find_symbol(const ElfFile& file, std::string_view name);
// The address of a variable that `file` defines.
std::optional<uint64_t> find_variable(const ElfFile& file, std::string_view name);

}  // namespace hotstack
