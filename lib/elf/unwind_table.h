#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <unordered_map>

#include "elf/elf_file.h"
#include "elf/unwind_rule.h"

struct Dwarf_CFI_s;

namespace hotstack {

// A file's .eh_frame, decoded by libdw one row at a time. The file must outlive it.
class UnwindTable {
 public:
  explicit UnwindTable(const ElfFile& file);

  // Null where no table covers `address`. The rule lives as long as the table.
  const UnwindRule* rule_at(uint64_t address);

 private:
  std::unique_ptr<Dwarf_CFI_s, int (*)(Dwarf_CFI_s*)> cfi_;
  std::unordered_map<uint64_t, std::optional<UnwindRule>> rows_by_end_;
};

}  // namespace hotstack
