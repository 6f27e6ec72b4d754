#include "elf/dwarf/inline_search.h"

namespace hotstack {

void InlineSearch::go_through(Dwarf_Die unit) {
  walked_to_ = unit.addr;
  go_through(unit, unit, 0);
}

bool InlineSearch::is_wanted(Dwarf_Die call) {
  std::optional<Dwarf_Die> origin = die_reference(call, DW_AT_abstract_origin);
  if (!origin) return false;
  const auto [entry, fresh] = origins_.try_emplace(origin->addr);
  if (!fresh) return entry->second;
  const char* name = dwarf_diename(&*origin);
  // An artificial one is a wrapper, as for _FORTIFY_SOURCE, around a call of the real function.
  entry->second =
      name != nullptr && std::string_view(name).find(identifier_) != std::string_view::npos &&
      dwarf_hasattr(&*origin, DW_AT_artificial) == 0 && is_wanted_(names_.name_of(*origin));
  return entry->second;
}

// A damaged sibling pointer can lead back into what was walked, so the walk only moves forward.
void InlineSearch::go_through(Dwarf_Die parent, Dwarf_Die function, int depth) {
  constexpr size_t kMostCallers = 1000;
  if (depth == kDeepestDie) return;
  for_each_child(parent, [&](Dwarf_Die child) {
    if (child.addr <= walked_to_) return;
    walked_to_ = child.addr;
    const int tag = dwarf_tag(&child);
    if (tag == DW_TAG_inlined_subroutine && is_wanted(child)) {
      // What a function has inlined of itself is recursion, or a part that was split off.
      const std::string& caller = names_.name_of(function);
      if (!caller.empty() && !is_wanted_(caller) && callers_.size() < kMostCallers) {
        ++count_;
        callers_.insert(caller);
      }
    }
    if (dwarf_haschildren(&child) > 0 && dwarf_hasattr(&child, DW_AT_declaration) == 0) {
      go_through(child, tag == DW_TAG_subprogram ? child : function, depth + 1);
    }
  });
}

}  // namespace hotstack
