#pragma once

#include <span>

#include "elf/dwarf/unit_scopes.h"
#include "elf/dwarf/values/declarations.h"
#include "elf/dwarf/values/location_lists.h"
#include "elf/dwarf/values/type_table.h"

namespace hotstack::values {

// Reads what one unit declares at one address.
struct DeclarationReader {
  // All but the scopes, and what takes the lines or the symbols to know.
  Declarations read_function(Dwarf_Die function) const;
  // Of a function or an inlined call, whose code is at `line`.
  std::vector<DeclaredVariable> read_variables(Dwarf_Die scope, uint32_t line) const;

  uint64_t address = 0;
  Dwarf_Die unit{};
  RangeReader read_ranges;
  LocationLists lists;
  TypeTable& types;
};

}  // namespace hotstack::values
