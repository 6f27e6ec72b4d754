#pragma once

#include <cstdint>
#include <functional>
#include <memory>

#include "elf/elf_file.h"
#include "elf/unwind_rule.h"

namespace hotstack {

// A file's .eh_frame and then its .debug_frame, whose rows libdwfl applies. The file must
// outlive it.
class UnwindTable {
 public:
  // Gives the file's separate debug file, or null. It is called at most once, when no table in the
  // file itself covers an address.
  using DebugFileFinder = std::function<std::unique_ptr<ElfFile>()>;

  explicit UnwindTable(const ElfFile& file, DebugFileFinder find_debug_file = {});
  ~UnwindTable();

  static bool has_debug_frame(const ElfFile& file);

  // Null where no table covers `address`. The rule lives as long as the table.
  const UnwindRule* rule_at(uint64_t address);

 private:
  class Unwinder;
  struct DebugFrame;

  const ElfFile& file_;
  DebugFileFinder find_debug_file_;
  std::unique_ptr<Unwinder> eh_frame_;
  std::unique_ptr<ElfFile> debug_file_;
  std::unique_ptr<DebugFrame> debug_frame_;
};

}  // namespace hotstack
