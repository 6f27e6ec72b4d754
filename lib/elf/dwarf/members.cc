#include "elf/dwarf/members.h"

#include <fmt/format.h>

#include "os/parse.h"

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

// Also in base classes and in members without a name. Its place is added to `offset`.
std::optional<Dwarf_Die> member_named(Dwarf_Die type, std::string_view name, uint64_t& offset,
                                      int& steps_left) {
  std::optional<Dwarf_Die> found;
  for_each_child(type, [&](Dwarf_Die member) {
    const int tag = dwarf_tag(&member);
    if (found || (tag != DW_TAG_member && tag != DW_TAG_inheritance) ||
        dwarf_hasattr(&member, DW_AT_declaration) != 0)
      return;
    const std::optional<uint64_t> start = die_number(member, DW_AT_data_member_location);
    // A virtual base has no fixed place.
    if (!start && dwarf_hasattr(&member, DW_AT_data_member_location) != 0) return;
    const std::string_view own = die_text(member, DW_AT_name);
    if (own == name) {
      found = member;
    } else if (const auto part =
                   own.empty() && --steps_left > 0 ? type_of_die(member) : std::nullopt) {
      found = member_named(part->die, name, offset, steps_left);
    }
    if (found) offset += start.value_or(0);
  });
  return found;
}

}  // namespace

MemberPlace member_place(Dwarf_Die variable, std::string_view path) {
  uint64_t offset = 0;
  std::optional<SizedType> type = type_of_die(variable);
  for (size_t at = 0, end = 0; type && at < path.size(); at = end) {
    end = std::min(path.find_first_of(".[", at + 1), path.size());
    const std::string_view step = path.substr(at + 1, end - at - 1);
    const auto refuse = [&](const std::string& why) {
      return MemberPlace{.problem = fmt::format("{} {}", path.substr(0, at), why)};
    };
    SizedType whole = *type;
    const int tag = dwarf_tag(&whole.die);
    if (tag == DW_TAG_pointer_type || tag == DW_TAG_reference_type) {
      return refuse("is a pointer; give the address of what it points to, as ADDR:LEN");
    }
    if (path[at] == '.') {
      int steps_left = kDeepestDie;
      auto member = member_named(whole.die, step, offset, steps_left);
      if (!member || step.empty())
        return refuse(fmt::format("has no member '{}'; check its type", step));
      if (dwarf_hasattr(&*member, DW_AT_bit_size) != 0)
        return refuse("has that in a bit field; watch its bytes, as NAME+OFFSET:LEN");
      type = type_of_die(*member);
      continue;
    }
    int dimensions = 0;
    for_each_child(whole.die, [&](Dwarf_Die) { ++dimensions; });
    type = tag == DW_TAG_array_type && dimensions == 1 ? type_of_die(whole.die) : std::nullopt;
    if (!type) return refuse("is no array of one dimension; watch its bytes, as NAME+OFFSET:LEN");
    const auto index = step.ends_with(']')
                           ? parse_integer<uint64_t>(step.substr(0, step.size() - 1))
                           : std::nullopt;
    if (!index || *index >= whole.size / type->size)
      return refuse(
          fmt::format("has {} elements; give the number of one", whole.size / type->size));
    offset += *index * type->size;
  }
  if (!type) return {};
  const uint64_t encoding = die_number(type->die, DW_AT_encoding).value_or(0);
  const Scalar scalar = encoding == DW_ATE_signed || encoding == DW_ATE_signed_char
                            ? Scalar::integer
                        : encoding == DW_ATE_float ? Scalar::real
                        : encoding == DW_ATE_unsigned || encoding == DW_ATE_unsigned_char ||
                                encoding == DW_ATE_boolean
                            ? Scalar::natural
                            : Scalar::other;
  return {offset, type->size, scalar};
}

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
