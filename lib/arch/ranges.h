#pragma once

#include <algorithm>
#include <functional>

namespace hotstack {

// The element whose range holds `address`, or null. They are sorted by their ranges.
template <class Sorted, class Point, class RangeOf = std::identity>
const auto* element_at(const Sorted& elements, Point address, RangeOf range_of = {}) {
  const auto after = std::ranges::upper_bound(
      elements, address, {}, [&](const auto& one) { return std::invoke(range_of, one).start; });
  const bool found =
      after != elements.begin() && std::invoke(range_of, after[-1]).contains(address);
  return found ? &after[-1] : nullptr;
}

}  // namespace hotstack
