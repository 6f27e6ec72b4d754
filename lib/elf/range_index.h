#pragma once

#include <algorithm>
#include <cstdint>
#include <utility>
#include <vector>

#include "elf/elf_file.h"

namespace hotstack {

// Finds what covers an address, among ranges that may overlap: `add` them, `sort`, then `find`.
template <class Value>
class RangeIndex {
 public:
  void add(FileRange range, Value value) {
    if (range.start < range.end) entries_.push_back({range, 0, std::move(value)});
  }

  // Of equal ranges, the one added first stays.
  void sort() {
    std::ranges::stable_sort(entries_, [](const Entry& a, const Entry& b) {
      return std::pair(a.range.start, b.range.end) < std::pair(b.range.start, a.range.end);
    });
    const auto same = [](const Entry& a, const Entry& b) { return a.range == b.range; };
    entries_.erase(std::unique(entries_.begin(), entries_.end(), same), entries_.end());
    uint64_t reach = 0;
    for (Entry& entry : entries_) entry.reach = reach = std::max(reach, entry.range.end);
  }

  // Of nested ranges, the innermost. Null if none holds `address`.
  const Value* find(uint64_t address) const {
    auto next = std::ranges::upper_bound(entries_, address, {},
                                         [](const Entry& entry) { return entry.range.start; });
    while (next != entries_.begin() && (--next)->reach > address) {
      if (next->range.contains(address)) return &next->value;
    }
    return nullptr;
  }

 private:
  struct Entry {
    FileRange range;
    uint64_t reach;  // the highest end up to here
    Value value;
  };

  std::vector<Entry> entries_;
};

}  // namespace hotstack
