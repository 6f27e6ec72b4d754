#pragma once

#include <string>
#include <unordered_map>
#include <vector>

#include "elf/dwarf/die.h"

namespace hotstack {

// Finds what a function is called. The name is on its declaration, which may be in another unit or
// file, and compilers give no mangled name to what is local to a unit.
class DieNames {
 public:
  // The mangled name if there is one, else the plain name with its scopes, else nothing.
  const std::string& name_of(Dwarf_Die function);

 private:
  std::string find_name(Dwarf_Die function, int depth);
  std::string scopes_of(Dwarf_Die declaration, int depth);
  std::vector<Dwarf_Die> ancestors_of(Dwarf_Die die);

  // Both by the place of the DIE in memory, which is unique across files.
  std::unordered_map<void*, std::string> names_;
  std::unordered_map<void*, std::vector<void*>> parents_below_;
};

}  // namespace hotstack
