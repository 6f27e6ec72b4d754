// Small steps on libdw's debugging information entries (DIEs), for the rest of this folder.
#pragma once

#include <dwarf.h>
#include <elfutils/libdw.h>

#include <cstdint>
#include <optional>
#include <string_view>

namespace hotstack {

// Real programs nest a few dozen deep; only a damaged file goes on until our stack overflows.
inline constexpr int kDeepestDie = 512;

inline std::string_view die_text(Dwarf_Die die, unsigned name) {
  Dwarf_Attribute attribute;
  const char* text = dwarf_formstring(dwarf_attr(&die, name, &attribute));
  return text != nullptr ? text : "";
}

inline std::optional<uint64_t> die_number(Dwarf_Die die, unsigned name) {
  Dwarf_Attribute attribute;
  Dwarf_Word number = 0;
  if (dwarf_formudata(dwarf_attr(&die, name, &attribute), &number) != 0) return std::nullopt;
  return number;
}

inline std::optional<Dwarf_Die> die_reference(Dwarf_Die die, unsigned name) {
  Dwarf_Attribute attribute;
  Dwarf_Die target;
  if (dwarf_attr(&die, name, &attribute) == nullptr) return std::nullopt;
  // libdw 0.188 looks in the wrong file for DWARF 5's spelling of a reference to the supplement.
  if (attribute.form == DW_FORM_ref_sup4) attribute.form = DW_FORM_GNU_ref_alt;
  if (dwarf_formref_die(&attribute, &target) == nullptr) return std::nullopt;
  return target;
}

// The attribute as it is written. libdw would look for the section that it points into.
inline uint64_t written_offset(Dwarf_Die die, unsigned name) {
  Dwarf_Attribute attribute;
  Dwarf_Word offset = 0;
  if (dwarf_attr(&die, name, &attribute) == nullptr) return 0;
  if (attribute.form == DW_FORM_sec_offset) attribute.form = DW_FORM_data4;
  attribute.code = DW_AT_const_value;
  dwarf_formudata(&attribute, &offset);
  return offset;
}

// Returns whether all of them could be read.
template <class Visit>
bool for_each_child(Dwarf_Die parent, Visit&& visit) {
  Dwarf_Die child;
  int status = dwarf_child(&parent, &child);
  while (status == 0) {
    visit(child);
    const void* before = child.addr;
    status = dwarf_siblingof(&child, &child);
    if (status == 0 && child.addr <= before) return false;
  }
  return status > 0;
}

}  // namespace hotstack
