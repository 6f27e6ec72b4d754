#include "elf/dwarf/members.h"

#include <fmt/format.h>

namespace hotstack {
namespace {

constexpr int kDeepestMember = 16;

struct SizedType {
  Dwarf_Die die;
  uint64_t size = 0;
};

// Without typedefs and qualifiers.
std::optional<SizedType> type_of_die(Dwarf_Die die) {
  Dwarf_Attribute attribute;
  SizedType type{};
  if (dwarf_formref_die(dwarf_attr_integrate(&die, DW_AT_type, &attribute), &type.die) == nullptr ||
      dwarf_peel_type(&type.die, &type.die) != 0 ||
      dwarf_aggregate_size(&type.die, &type.size) != 0 || type.size == 0) {
    return std::nullopt;
  }
  return type;
}

bool is_located_at(Dwarf_Die variable, uint64_t address) {
  Dwarf_Attribute location;
  Dwarf_Op* operations = nullptr;
  size_t count = 0;
  if (dwarf_attr(&variable, DW_AT_location, &location) == nullptr ||
      dwarf_getlocation(&location, &operations, &count) != 0 || count != 1) {
    return false;
  }
  if (operations->atom == DW_OP_addr) return operations->number == address;
  Dwarf_Attribute indexed;
  Dwarf_Addr found = 0;
  return operations->atom == DW_OP_addrx &&
         dwarf_getlocation_attr(&location, operations, &indexed) == 0 &&
         dwarf_formaddr(&indexed, &found) == 0 && found == address;
}

}  // namespace

std::optional<Dwarf_Die> variable_die_at(Dwarf_Die scope, uint64_t address, int depth) {
  std::optional<Dwarf_Die> found;
  for_each_child(scope, [&](Dwarf_Die child) {
    if (found) return;
    const int tag = dwarf_tag(&child);
    if (tag == DW_TAG_variable && is_located_at(child, address)) found = child;
    if (tag == DW_TAG_namespace && depth < kDeepestMember)
      found = variable_die_at(child, address, depth + 1);
  });
  return found;
}

std::optional<std::string> member_path(Dwarf_Die variable, uint64_t offset, uint64_t smallest) {
  std::string path;
  std::optional<SizedType> type = type_of_die(variable);
  for (int depth = 0; type && depth < kDeepestMember; ++depth) {
    if (type->size <= smallest) return path;
    Dwarf_Die whole = type->die;
    if (dwarf_tag(&whole) == DW_TAG_array_type) {
      int dimensions = 0;
      for_each_child(whole, [&](Dwarf_Die) { ++dimensions; });
      type = dimensions == 1 ? type_of_die(whole) : std::nullopt;
      if (!type) break;
      path += fmt::format("[{}]", offset / type->size);
      offset %= type->size;
      continue;
    }
    type.reset();
    // A base class has a place too, and no name. A union's members have none.
    for_each_child(whole, [&](Dwarf_Die member) {
      const auto start = type ? std::nullopt : die_number(member, DW_AT_data_member_location);
      const auto part = start ? type_of_die(member) : std::nullopt;
      // An empty base has a size of one, and shares its place.
      if (!part || offset - *start >= part->size || part->size == 1) return;
      const std::string_view name = die_text(member, DW_AT_name);
      if (!name.empty() && !name.starts_with("_M_")) path.append(".").append(name);
      offset -= *start;
      type = part;
    });
  }
  return std::nullopt;
}

}  // namespace hotstack
