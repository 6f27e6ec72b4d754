#pragma once

#include <bit>
#include <cstdint>
#include <map>
#include <utility>

#include "arch/address.h"

namespace hotstack {

// All the code that has ever been at each address. `since` is any measure that grows with time.
template <class Code>
class CodeHistory {
 public:
  struct Entry {
    AddressRange range;
    uint64_t since;
    uint64_t serial;
    Code code;
  };

  void add(AddressRange range, uint64_t since, Code code) {
    if (range.size() == 0) return;
    by_size_[std::bit_floor(range.size())].emplace(range.start,
                                                   Entry{range, since, count_++, std::move(code)});
  }

  // The newest code from before `when`. Failing that the oldest from after it, since some runtimes
  // list their code long after it began to run. Null if there never was any.
  const Entry* find(Address address, uint64_t when) const {
    const Entry* before = nullptr;
    const Entry* after = nullptr;
    const auto age = [](const Entry* entry) { return std::pair(entry->since, entry->serial); };
    for (const auto& [size, entries] : by_size_) {
      const Address lowest = size <= address.value / 2 ? address - 2 * size : Address{};
      for (auto at = entries.lower_bound(lowest); at != entries.end() && at->first <= address;
           ++at) {
        const Entry* entry = &at->second;
        if (!entry->range.contains(address)) continue;
        if (entry->since < when && (before == nullptr || age(entry) > age(before))) before = entry;
        if (entry->since >= when && (after == nullptr || age(entry) < age(after))) after = entry;
      }
    }
    return before != nullptr ? before : after;
  }

 private:
  // Apart by the power of two of their size, which bounds how far below an address to look.
  std::map<uint64_t, std::multimap<Address, Entry>> by_size_;
  uint64_t count_ = 0;
};

}  // namespace hotstack
