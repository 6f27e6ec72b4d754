#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <unordered_map>

#include "elf/elf_file.h"
#include "elf/unwind_rule.h"

struct Dwarf_CFI_s;

namespace hotstack {

// A file's .eh_frame and then its .debug_frame, decoded by libdw one row at a time. The file must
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
  struct DebugFrame;

  const UnwindRule* look_up(Dwarf_CFI_s* table, uint64_t address);

  const ElfFile& file_;
  DebugFileFinder find_debug_file_;
  std::unique_ptr<Dwarf_CFI_s, int (*)(Dwarf_CFI_s*)> eh_frame_;
  std::unique_ptr<ElfFile> debug_file_;
  std::unique_ptr<DebugFrame> debug_frame_;
  std::unordered_map<uint64_t, std::optional<UnwindRule>> rows_by_end_;
};

}  // namespace hotstack
