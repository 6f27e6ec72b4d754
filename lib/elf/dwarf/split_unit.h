#pragma once

#include <cstdint>
#include <memory>
#include <string_view>
#include <vector>

#include "elf/dwarf/die.h"
#include "elf/dwarf/dwarf_handle.h"
#include "elf/dwarf/split_file.h"

namespace hotstack {

// The part of a unit that is in a .dwo or .dwp file, joined to the addresses that stayed with its
// skeleton. libdw joins them only for .dwo files that it opened itself.
class SplitUnit {
 public:
  // Null unless `file` holds the unit with that id. `program` must outlive the unit.
  static std::unique_ptr<SplitUnit> open(std::shared_ptr<SplitFile> file, uint64_t id,
                                         Dwarf_Die skeleton, DwarfSections& program);

  Dwarf_Die root() const { return root_; }
  void read_ranges(Dwarf_Die die, std::vector<FileRange>& ranges) const;
  std::string_view location_lists() const;

 private:
  SplitUnit() = default;

  std::shared_ptr<SplitFile> file_;
  std::unique_ptr<DwarfHandle> dwarf_;
  Dwarf_Die root_{};
  Dwarf_Half version_ = 0;
  uint8_t offset_size_ = 0;
  Dwarf_Addr base_ = 0;
  std::string_view range_lists_;
  FileRange locations_;  // its part of their section
};

}  // namespace hotstack
