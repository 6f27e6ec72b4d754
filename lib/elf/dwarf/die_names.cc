#include "elf/dwarf/die_names.h"

#include <algorithm>
#include <utility>

namespace hotstack {
namespace {

constexpr int kMostReferences = 8;  // damaged ones can form a ring

bool is_c_unit(Dwarf_Die unit) {
  const int language = dwarf_srclang(&unit);
  return language == DW_LANG_C89 || language == DW_LANG_C || language == DW_LANG_C99 ||
         language == DW_LANG_C11 || language == DW_LANG_Go;
}

bool is_class(int tag) {
  return tag == DW_TAG_class_type || tag == DW_TAG_structure_type || tag == DW_TAG_union_type;
}

std::optional<Dwarf_Die> origin_of(Dwarf_Die die) {
  const auto origin = die_reference(die, DW_AT_abstract_origin);
  return origin ? origin : die_reference(die, DW_AT_specification);
}

Dwarf_Die declaration_of(Dwarf_Die die) {
  for (int i = 0; i < kMostReferences; ++i) {
    const auto origin = origin_of(die);
    if (!origin) break;
    die = *origin;
  }
  return die;
}

// The attribute of `die`, or of what it is an instance or the definition of.
std::string_view inherited_text(Dwarf_Die die, unsigned name) {
  std::optional<Dwarf_Die> at = die;
  for (int i = 0; at && i <= kMostReferences; ++i, at = origin_of(*at)) {
    if (const std::string_view text = die_text(*at, name); !text.empty()) return text;
  }
  return {};
}

std::string_view mangled_name(Dwarf_Die die) {
  for (const unsigned name : {DW_AT_linkage_name, DW_AT_MIPS_linkage_name}) {
    const std::string_view mangled = inherited_text(die, name);
    // Other linkage names are assembler labels, such as glibc's __GI_abort.
    if (mangled.starts_with("_Z") || mangled.starts_with("_R")) return mangled;
  }
  return {};
}

}  // namespace

const std::string& DieNames::name_of(Dwarf_Die function) {
  // Every place where a function was inlined leads to the same origin.
  if (dwarf_tag(&function) == DW_TAG_inlined_subroutine) {
    function = origin_of(function).value_or(function);
  }
  const auto [entry, fresh] = names_.try_emplace(function.addr);
  if (fresh) entry->second = mangled_name(function);
  if (fresh && entry->second.empty()) entry->second = find_name(function, 0);
  return entry->second;
}

std::string DieNames::find_name(Dwarf_Die function, int depth) {
  const std::string_view name = inherited_text(function, DW_AT_name);
  if (name.empty() || depth > kMostReferences) return "";
  return scopes_of(declaration_of(function), depth).append(name);
}

std::string DieNames::scopes_of(Dwarf_Die declaration, int depth) {
  const bool call_operator = die_text(declaration, DW_AT_name).starts_with("operator()");
  std::vector<Dwarf_Die> ancestors = ancestors_of(declaration);
  std::string scopes;
  bool in_class = false;
  for (; !ancestors.empty(); ancestors.pop_back()) {
    Dwarf_Die& scope = ancestors.back();
    const int tag = dwarf_tag(&scope);
    // As in the symbol table: a local class is named by its function, a nested procedure is not.
    if (tag == DW_TAG_subprogram) {
      const std::string function = in_class ? find_name(scope, depth + 1) : "";
      return function.empty() ? scopes : scopes.insert(0, function + "::");
    }
    if (tag != DW_TAG_namespace && tag != DW_TAG_module && !is_class(tag)) continue;
    std::string name(inherited_text(scope, DW_AT_name));
    if (name.empty() && tag == DW_TAG_namespace) name = "(anonymous namespace)";
    if (name.empty()) name = call_operator && !in_class ? "{lambda}" : "{unnamed type}";
    scopes.insert(0, name + "::");
    in_class = in_class || is_class(tag);
  }
  return scopes;
}

// Outermost first. A DIE does not point to its parent, so the way leads down from the unit.
std::vector<Dwarf_Die> DieNames::ancestors_of(Dwarf_Die die) {
  std::vector<Dwarf_Die> ancestors;
  Dwarf_Die scope;
  if (dwarf_diecu(&die, &scope, nullptr, nullptr) == nullptr || is_c_unit(scope)) return {};
  while (ancestors.size() < kDeepestDie) {
    const auto [entry, fresh] = parents_below_.try_emplace(scope.addr);
    std::vector<void*>& parents = entry->second;
    if (fresh) {
      // Each child that has children, and the child after it, which marks where those end.
      bool after_parent = false;
      for_each_child(scope, [&](Dwarf_Die& child) {
        const bool parent = dwarf_haschildren(&child) > 0;
        if (std::exchange(after_parent, parent) || parent) parents.push_back(child.addr);
      });
    }
    const auto after = std::ranges::upper_bound(parents, die.addr);
    if (after == parents.begin() || *std::prev(after) == die.addr) break;
    scope = {.addr = *std::prev(after), .cu = die.cu};
    if (dwarf_haschildren(&scope) <= 0) break;
    ancestors.push_back(scope);
  }
  return ancestors;
}

}  // namespace hotstack
