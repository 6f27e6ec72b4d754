#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "arch/byte_reader.h"
#include "elf/dwarf/dwarf_sections.h"
#include "elf/range_index.h"

namespace hotstack {

// One unit's part of .debug_line, DWARF 2 to 5. libdw is not used here: it sorts all rows into one
// list, where those of code that the linker dropped mix with the real ones, and at 50 bytes a row.
class LineTable {
 public:
  struct Row {
    uint64_t address = 0;
    uint32_t file = 1;
    uint32_t line = 1;
  };

  // `directory` is where the unit was compiled. It and `sections` must outlive the table.
  LineTable(const ElfFile& file, DwarfSections& sections, uint64_t offset,
            std::string_view directory);

  std::optional<Row> row_at(uint64_t address) const;
  // Empty if there is no such file.
  std::string path_of(uint64_t file) const;
  bool damaged() const { return damaged_; }

 private:
  struct Header;
  struct Path {
    std::string_view name;
    uint64_t directory = 0;
  };
  struct Sequence {
    size_t first;
    size_t end;
  };

  bool read_header(ByteReader& unit, Header& header, DwarfSections& sections);
  static std::vector<Path> read_paths(ByteReader& reader, const Header& header,
                                      DwarfSections& sections);
  void run(ByteReader& program, const Header& header, const ElfFile& file);

  std::string_view directory_;
  std::vector<Path> directories_;
  std::vector<Path> files_;
  std::vector<Row> rows_;
  RangeIndex<Sequence> sequences_;
  bool damaged_ = false;
};

}  // namespace hotstack
