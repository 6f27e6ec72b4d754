#pragma once

#include <cstdint>
#include <string_view>

#include "elf/dwarf/die.h"

namespace hotstack::values {

// One unit's lists of where variables are over which code, DWARF 2 to 5. libdw is not used here: it
// would need these sections from the start, which only values do, and cannot join a split unit to
// its skeleton.
struct LocationLists {
  std::string_view section;
  std::string_view addresses;  // the unit's part of .debug_addr
  uint64_t base_address = 0;
  uint64_t index_base = 0;  // where the unit's table of offsets is in `section`
  uint16_t version = 0;
  uint8_t offset_size = 4;
  bool split = false;

  // The expression for `address` in the list that an attribute of `die` names; empty if none.
  std::string_view expression_at(Dwarf_Die die, unsigned attribute, uint64_t address) const;
};

}  // namespace hotstack::values
