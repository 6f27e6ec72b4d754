#pragma once

#include <deque>
#include <optional>
#include <string>
#include <unordered_map>

#include "elf/dwarf/die.h"
#include "elf/dwarf/die_names.h"
#include "elf/dwarf/values/type.h"

namespace hotstack::values {

// Turns the DIEs of one file's types into Types, each once. Those last as long as the table.
class TypeTable {
 public:
  explicit TypeTable(DieNames& names) : names_(names) {}
  TypeTable(const TypeTable&) = delete;

  const Type* get(std::optional<Dwarf_Die> type, int depth = 0);
  // That of a variable, a member or the like.
  const Type* type_of(Dwarf_Die owner, int depth = 0);
  // As the source spells that: `const char*`.
  std::string spelling_of(Dwarf_Die owner, int depth = 0);

 private:
  void read_array(Dwarf_Die die, Type& type, int depth);
  void read_enumeration(Dwarf_Die die, Type& type, int depth);
  void read_members(Dwarf_Die die, Type& type, int depth);
  void read_variants(Dwarf_Die part, Type& type, int depth);
  std::optional<Member> read_member(Dwarf_Die die, int depth);

  DieNames& names_;
  const Type opaque_;
  std::unordered_map<void*, Type> types_;
  std::deque<Type> rows_;  // of arrays with several dimensions
};

SourceLanguage language_of(Dwarf_Die die);
// `die`, or what it is an instance or the definition of: the first of them that has the attribute.
Dwarf_Die bearer_of(Dwarf_Die die, unsigned attribute);

}  // namespace hotstack::values
