#pragma once

#include <cstdint>
#include <functional>
#include <unordered_map>
#include <vector>

#include "elf/dwarf/die.h"
#include "elf/range_index.h"

namespace hotstack {

// Appends the addresses that a DIE covers.
using RangeReader = std::function<void(Dwarf_Die, std::vector<FileRange>&)>;
void read_die_ranges(Dwarf_Die die, std::vector<FileRange>& ranges);

// The functions of one unit and the calls inlined into them. Each function is read once, when an
// address first falls into it; dwarf_getscopes would walk the whole unit for every address.
class UnitScopes {
 public:
  UnitScopes(const ElfFile& file, Dwarf_Die unit, RangeReader read_ranges);

  // The function at `address`, then each call inlined there, outermost first.
  std::vector<Dwarf_Die> scopes_at(uint64_t address);
  const RangeReader& range_reader() const { return read_ranges_; }
  bool damaged() const { return damaged_; }

 private:
  struct Call {
    Dwarf_Die die;
    size_t first_range;
    size_t end_range;
    size_t next;  // the first call that is not inside this one
  };
  struct InlineTree {
    std::vector<Call> calls;  // each before those inside it
    std::vector<FileRange> ranges;
  };
  enum class Search : uint8_t { none, namespaces, everywhere };

  const Dwarf_Die* function_at(uint64_t address);
  void find_functions(Dwarf_Die parent, int depth);
  void find_calls(Dwarf_Die parent, InlineTree& tree, int depth);
  template <class Visit>
  void walk(Dwarf_Die parent, int depth, Visit&& visit);

  const ElfFile& file_;
  Dwarf_Die unit_;
  RangeReader read_ranges_;
  Search searched_ = Search::none;
  RangeIndex<Dwarf_Die> functions_;
  std::unordered_map<void*, InlineTree> trees_;
  const void* walked_to_ = nullptr;
  bool damaged_ = false;
};

}  // namespace hotstack
