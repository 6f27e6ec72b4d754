// Large tables are read at random, and on small pages nearly every such read misses the TLB.
#pragma once

#include <sys/mman.h>

#include <cstdint>
#include <vector>

namespace hotstack::heap {

// For memory that is not yet touched.
inline void prefer_huge_pages(const void* start, size_t size) {
  constexpr uintptr_t kHuge = 2 << 20;
  const uintptr_t first = (reinterpret_cast<uintptr_t>(start) + kHuge - 1) & ~(kHuge - 1);
  const uintptr_t end = (reinterpret_cast<uintptr_t>(start) + size) & ~(kHuge - 1);
  if (size >= 4 * kHuge) madvise(reinterpret_cast<void*>(first), end - first, MADV_HUGEPAGE);
}

template <class T>
std::vector<T> large_table(size_t size) {
  std::vector<T> table;
  table.reserve(size);
  prefer_huge_pages(table.data(), size * sizeof(T));
  table.resize(size);
  return table;
}

}  // namespace hotstack::heap
