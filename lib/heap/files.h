#pragma once

#include <map>
#include <memory>
#include <optional>
#include <string>

#include "elf/symbol_table.h"
#include "heap/subject/memory.h"

namespace hotstack::heap {

// The program and its libraries. Their constants are read from the files where the process has not
// changed them, so that none of its pages is brought in.
class Files {
 public:
  Files(Subject& subject, Memory& memory, std::span<const Area> areas)
      : subject_(subject), memory_(memory), areas_(areas) {}

  // Null unless `area` maps an ELF file that can be had.
  const ElfFile* file_of(const Area& area) { return opened(area).file.get(); }
  // The C++ type whose objects begin with `word`, by its run-time type information or else by the
  // symbol of its vtable. Empty if there is none.
  std::string type_with_vtable(uint64_t word);
  // What glibc said before it aborted, or "".
  std::string abort_message();

 private:
  struct Opened {
    std::unique_ptr<ElfFile> file;
    std::unique_ptr<SymbolTable> symbols;
  };

  Opened& opened(const Area& area);
  const Area* file_area(uint64_t address) const;
  std::optional<uint64_t> constant(uint64_t address);
  std::string mangled_name_at(uint64_t address);
  std::string vtable_symbol_at(uint64_t address);

  Subject& subject_;
  Memory& memory_;
  const std::span<const Area> areas_;
  std::map<std::pair<uint64_t, std::string>, Opened> files_;  // by inode and path
};

// Throws, with its name, if the process has another allocator than glibc's. `glibc_bytes` is the
// size of glibc's heap, if there is one. Returns a warning if both are in use, or "".
std::string refuse_other_allocator(Subject& subject, Files& files, std::span<const Area> areas,
                                   std::optional<uint64_t> glibc_bytes);

}  // namespace hotstack::heap
