#include "elf/dwarf/unit_scopes.h"

#include <algorithm>
#include <span>
#include <utility>

namespace hotstack {

void read_die_ranges(Dwarf_Die die, std::vector<FileRange>& ranges) {
  Dwarf_Addr base = 0;
  FileRange range;
  for (ptrdiff_t at = 0; (at = dwarf_ranges(&die, at, &base, &range.start, &range.end)) > 0;) {
    ranges.push_back(range);
  }
}

UnitScopes::UnitScopes(const ElfFile& file, Dwarf_Die unit, RangeReader read_ranges)
    : file_(file), unit_(unit), read_ranges_(std::move(read_ranges)) {}

// A damaged sibling pointer can lead back into what was walked, so a walk only moves forward.
template <class Visit>
void UnitScopes::walk(Dwarf_Die parent, int depth, Visit&& visit) {
  if (depth == 0) walked_to_ = parent.addr;
  const auto visit_once = [&](Dwarf_Die& child) {
    if (child.addr <= walked_to_) return;
    walked_to_ = child.addr;
    visit(child, dwarf_tag(&child));
  };
  if (depth == kDeepestDie || !for_each_child(parent, visit_once)) damaged_ = true;
}

void UnitScopes::find_functions(Dwarf_Die parent, int depth) {
  std::vector<FileRange> ranges;
  walk(parent, depth, [&](Dwarf_Die& child, int tag) {
    if (tag == DW_TAG_subprogram &&
        (dwarf_hasattr(&child, DW_AT_low_pc) != 0 || dwarf_hasattr(&child, DW_AT_ranges) != 0)) {
      ranges.clear();
      read_ranges_(child, ranges);
      for (const FileRange range : ranges) {
        if (file_.is_code(range.start)) functions_.add(range, child);
      }
    }
    if (tag == DW_TAG_namespace || tag == DW_TAG_module || searched_ == Search::everywhere) {
      find_functions(child, depth + 1);
    }
  });
}

// Most of a unit is types. Few functions are defined inside those, or inside other functions, so
// they are searched only for an address that is nowhere else.
const Dwarf_Die* UnitScopes::function_at(uint64_t address) {
  while (functions_.find(address) == nullptr && searched_ != Search::everywhere) {
    searched_ = searched_ == Search::none ? Search::namespaces : Search::everywhere;
    find_functions(unit_, 0);
    functions_.sort();
  }
  return functions_.find(address);
}

void UnitScopes::find_calls(Dwarf_Die parent, InlineTree& tree, int depth) {
  walk(parent, depth, [&](Dwarf_Die& child, int tag) {
    if (tag == DW_TAG_lexical_block || tag == DW_TAG_try_block || tag == DW_TAG_catch_block) {
      find_calls(child, tree, depth + 1);
    }
    if (tag != DW_TAG_inlined_subroutine) return;
    const size_t index = tree.calls.size();
    const size_t first_range = tree.ranges.size();
    read_ranges_(child, tree.ranges);
    tree.calls.push_back({child, first_range, tree.ranges.size(), 0});
    find_calls(child, tree, depth + 1);
    tree.calls[index].next = tree.calls.size();
  });
}

std::vector<Dwarf_Die> UnitScopes::scopes_at(uint64_t address) {
  const Dwarf_Die* function = function_at(address);
  if (function == nullptr) return {};
  const auto [entry, fresh] = trees_.try_emplace(function->addr);
  InlineTree& tree = entry->second;
  if (fresh) find_calls(*function, tree, 0);

  std::vector<Dwarf_Die> scopes{*function};
  for (size_t i = 0, end = tree.calls.size(); i < end;) {
    const Call& call = tree.calls[i];
    const auto ranges =
        std::span(tree.ranges).subspan(call.first_range, call.end_range - call.first_range);
    if (std::ranges::any_of(ranges, [&](FileRange range) { return range.contains(address); })) {
      scopes.push_back(call.die);
      end = call.next;
      ++i;
    } else {
      i = call.next;
    }
  }
  return scopes;
}

}  // namespace hotstack
