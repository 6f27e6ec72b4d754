#pragma once

#include <set>
#include <unordered_map>

#include "elf/dwarf/by_name.h"
#include "elf/dwarf/die_names.h"

namespace hotstack {

// Finds where one function was inlined.
class InlineSearch {
 public:
  InlineSearch(std::string_view identifier, const NameTest& is_wanted)
      : identifier_(identifier), is_wanted_(is_wanted) {}

  void go_through(Dwarf_Die unit);
  InlinedCalls finish() && { return {count_, {callers_.begin(), callers_.end()}}; }

 private:
  void go_through(Dwarf_Die parent, Dwarf_Die function, int depth);
  bool is_wanted(Dwarf_Die call);

  const std::string_view identifier_;
  const NameTest& is_wanted_;
  DieNames names_;
  std::unordered_map<void*, bool> origins_;
  const void* walked_to_ = nullptr;
  uint64_t count_ = 0;
  std::set<std::string> callers_;
};

}  // namespace hotstack
