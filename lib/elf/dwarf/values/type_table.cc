#include "elf/dwarf/values/type_table.h"

#include <fmt/format.h>

#include <algorithm>

namespace hotstack::values {
namespace {

using Kind = Type::Kind;

constexpr int kDeepestType = 48;
constexpr size_t kMostDimensions = 8;
constexpr size_t kLongestSpelling = 200;

std::optional<Dwarf_Die> type_die_of(Dwarf_Die owner) {
  return die_reference(bearer_of(owner, DW_AT_type), DW_AT_type);
}

bool is_alias(int tag) {
  return tag == DW_TAG_typedef || tag == DW_TAG_const_type || tag == DW_TAG_volatile_type ||
         tag == DW_TAG_restrict_type || tag == DW_TAG_atomic_type;
}

void read_base_type(Dwarf_Die die, Type& type) {
  const uint64_t encoding = die_number(die, DW_AT_encoding).value_or(0);
  type.is_signed = encoding == DW_ATE_signed || encoding == DW_ATE_signed_char;
  if (encoding == DW_ATE_signed || encoding == DW_ATE_unsigned) type.kind = Kind::integer;
  if (encoding == DW_ATE_signed_char || encoding == DW_ATE_unsigned_char || encoding == DW_ATE_UTF)
    type.kind = Kind::character;
  if (encoding == DW_ATE_boolean) type.kind = Kind::boolean;
  if (encoding == DW_ATE_float) type.kind = Kind::real;
}

std::vector<std::optional<uint64_t>> dimensions_of(Dwarf_Die array) {
  std::vector<std::optional<uint64_t>> counts;
  for_each_child(array, [&](Dwarf_Die range) {
    if (dwarf_tag(&range) != DW_TAG_subrange_type || counts.size() == kMostDimensions) return;
    const auto last = die_number(range, DW_AT_upper_bound);
    counts.push_back(last ? *last + 1 : die_number(range, DW_AT_count));
  });
  return counts;
}

// Nothing for that of a virtual base, which only the object knows.
std::optional<uint64_t> offset_of_member(Dwarf_Die member) {
  Dwarf_Attribute attribute;
  if (dwarf_attr(&member, DW_AT_data_member_location, &attribute) == nullptr) return 0;
  Dwarf_Op* operations = nullptr;
  size_t count = 0;
  if (const auto offset = die_number(member, DW_AT_data_member_location)) return offset;
  const bool plain = dwarf_getlocation(&attribute, &operations, &count) == 0 && count == 1 &&
                     operations->atom == DW_OP_plus_uconst;
  return plain ? std::optional(operations->number) : std::nullopt;
}

}  // namespace

SourceLanguage language_of(Dwarf_Die die) {
  Dwarf_Die unit;
  if (dwarf_diecu(&die, &unit, nullptr, nullptr) == nullptr) return SourceLanguage::other;
  switch (dwarf_srclang(&unit)) {
    case DW_LANG_C89:
    case DW_LANG_C:
    case DW_LANG_C99:
    case DW_LANG_C11:
    case 0x2c:  // C17
      return SourceLanguage::c;
    case -1:  // a unit that dwz has made
    case DW_LANG_C_plus_plus:
    case DW_LANG_C_plus_plus_03:
    case DW_LANG_C_plus_plus_11:
    case DW_LANG_C_plus_plus_14:
    case 0x2a:  // C++17
    case 0x2b:  // C++20
      return SourceLanguage::cpp;
    case DW_LANG_Rust:
      return SourceLanguage::rust;
    case DW_LANG_Go:
      return SourceLanguage::go;
    default:
      return SourceLanguage::other;
  }
}

Dwarf_Die bearer_of(Dwarf_Die die, unsigned attribute) {
  constexpr int kMostOrigins = 8;
  for (int i = 0; i < kMostOrigins && dwarf_hasattr(&die, attribute) == 0; ++i) {
    auto origin = die_reference(die, DW_AT_abstract_origin);
    if (!origin) origin = die_reference(die, DW_AT_specification);
    if (!origin) break;
    die = *origin;
  }
  return die;
}

const Type* TypeTable::type_of(Dwarf_Die owner, int depth) {
  return get(type_die_of(owner), depth + 1);
}

const Type* TypeTable::get(std::optional<Dwarf_Die> found, int depth) {
  if (!found || depth > kDeepestType) return &opaque_;
  Dwarf_Die die = *found;
  const int tag = dwarf_tag(&die);
  if (is_alias(tag)) return type_of(die, depth);
  if (const auto defined = die_reference(die, DW_AT_signature)) return get(defined, depth + 1);
  const auto [entry, fresh] = types_.try_emplace(die.addr);
  Type& type = entry->second;
  if (!fresh) return &type;

  type.language = language_of(die);
  type.size = die_number(die, DW_AT_byte_size).value_or(0);
  type.name = die_text(die, DW_AT_name);
  if (tag == DW_TAG_base_type) {
    read_base_type(die, type);
  } else if (tag == DW_TAG_pointer_type || tag == DW_TAG_reference_type ||
             tag == DW_TAG_rvalue_reference_type) {
    type.kind = tag == DW_TAG_pointer_type ? Kind::pointer : Kind::reference;
    type.size = sizeof(uint64_t);
    type.target = [this, die] { return type_of(die); };
  } else if (tag == DW_TAG_array_type) {
    read_array(die, type, depth);
  } else if (tag == DW_TAG_enumeration_type) {
    read_enumeration(die, type, depth);
  } else if (tag == DW_TAG_structure_type || tag == DW_TAG_class_type || tag == DW_TAG_union_type) {
    type.kind = tag == DW_TAG_union_type ? Kind::overlay : Kind::structure;
    type.name = names_.name_of(die);
    type.only_declared = dwarf_hasattr(&die, DW_AT_declaration) != 0;
    read_members(die, type, depth);
  }
  return &type;
}

void TypeTable::read_array(Dwarf_Die die, Type& type, int depth) {
  // Fortran's begin at 1, and go by columns.
  if (type.language == SourceLanguage::other) return;
  const Type* element = type_of(die, depth);
  const auto counts = dimensions_of(die);
  for (size_t i = counts.size(); i-- > 0;) {
    Type& row = i == 0 ? type : rows_.emplace_back(Type{.language = type.language});
    row.kind = Kind::array;
    row.element = element;
    row.count = counts[i];
    row.size = counts[i].value_or(0) * element->size;
    element = &row;
  }
}

void TypeTable::read_enumeration(Dwarf_Die die, Type& type, int depth) {
  type.kind = Kind::enumeration;
  const Type* underlying = type_of(die, depth);
  type.is_signed = underlying->is_signed;
  if (type.size == 0) type.size = underlying->size;
  for_each_child(die, [&](Dwarf_Die child) {
    if (const auto value = die_number(child, DW_AT_const_value))
      type.enumerators.push_back({die_text(child, DW_AT_name), *value});
  });
}

std::optional<Member> TypeTable::read_member(Dwarf_Die die, int depth) {
  const auto offset = offset_of_member(die);
  if (!offset && dwarf_tag(&die) == DW_TAG_inheritance)
    return Member{type_of(die, depth)->name, &opaque_};
  // Before DWARF 5, a static member is one that is only declared.
  if (!offset || dwarf_hasattr(&die, DW_AT_declaration) != 0) return std::nullopt;
  Member member{die_text(die, DW_AT_name), type_of(die, depth), *offset};
  const uint64_t bits = die_number(die, DW_AT_bit_size).value_or(0);
  if (bits == 0) return member;
  if (bits > 64) return std::nullopt;
  uint64_t first = 8 * *offset + die_number(die, DW_AT_data_bit_offset).value_or(0);
  // The older attribute counts from the other end of the word.
  if (const auto from_top = die_number(die, DW_AT_bit_offset))
    first += 8 * die_number(die, DW_AT_byte_size).value_or(member.type->size) - *from_top - bits;
  return Member{member.name, member.type, first / 8, static_cast<uint32_t>(first % 8),
                static_cast<uint32_t>(bits)};
}

void TypeTable::read_members(Dwarf_Die die, Type& type, int depth) {
  for_each_child(die, [&](Dwarf_Die child) {
    const int tag = dwarf_tag(&child);
    if (tag == DW_TAG_variant_part) read_variants(child, type, depth);
    // Only Rust's vectors need it, and in C++ it would lead to most types.
    if (tag == DW_TAG_template_type_parameter && type.element == nullptr &&
        type.language == SourceLanguage::rust) {
      type.element = type_of(child, depth);
    }
    if (type.kind == Kind::choice || (tag != DW_TAG_member && tag != DW_TAG_inheritance)) return;
    const auto member = read_member(child, depth);
    if (member && !member->name.starts_with("_vptr")) type.members.push_back(*member);
  });
}

void TypeTable::read_variants(Dwarf_Die part, Type& type, int depth) {
  type.kind = Kind::choice;
  type.members.clear();
  const auto tag = die_reference(part, DW_AT_discr);
  if (const auto member = tag ? read_member(*tag, depth) : std::nullopt)
    type.members.push_back(*member);
  for_each_child(part, [&](Dwarf_Die variant) {
    if (dwarf_tag(&variant) != DW_TAG_variant) return;
    const auto value = die_number(variant, DW_AT_discr_value);
    // A tag of 128 bits is a block, and a list of tags is not Rust's.
    if ((!value && dwarf_hasattr(&variant, DW_AT_discr_value) != 0) ||
        dwarf_hasattr(&variant, DW_AT_discr_list) != 0) {
      type.members.clear();
    }
    for_each_child(variant, [&](Dwarf_Die child) {
      if (const auto member = read_member(child, depth)) type.variants.push_back({value, *member});
    });
  });
}

std::string TypeTable::spelling_of(Dwarf_Die owner, int depth) {
  auto die = type_die_of(owner);
  if (!die) return "void";
  die = die_reference(*die, DW_AT_signature).value_or(*die);
  if (depth > kDeepestType) return "…";
  if (!die_text(*die, DW_AT_name).empty()) {
    const std::string& name = names_.name_of(*die);
    return name.size() > kLongestSpelling ? name.substr(0, kLongestSpelling) + "…" : name;
  }
  const int tag = dwarf_tag(&*die);
  if (tag == DW_TAG_subroutine_type) return "function";
  if (tag == DW_TAG_structure_type || tag == DW_TAG_class_type) return "struct";
  if (tag == DW_TAG_union_type) return "union";
  if (tag == DW_TAG_enumeration_type) return "enum";
  std::string inner = spelling_of(*die, depth + 1);
  if (tag == DW_TAG_pointer_type || tag == DW_TAG_ptr_to_member_type) return inner + "*";
  if (tag == DW_TAG_reference_type) return inner + "&";
  if (tag == DW_TAG_rvalue_reference_type) return inner + "&&";
  if (tag == DW_TAG_const_type && !inner.starts_with("const ") && !inner.ends_with('*'))
    return "const " + inner;
  if (tag == DW_TAG_array_type) {
    for (const auto count : dimensions_of(*die))
      inner += count ? fmt::format("[{}]", *count) : "[]";
  }
  return inner;
}

}  // namespace hotstack::values
