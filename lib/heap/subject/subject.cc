#include "heap/subject/subject.h"

#include <algorithm>

#include "os/parse.h"

namespace hotstack::heap {

const Area* area_at(std::span<const Area> areas, uint64_t address) {
  const auto next =
      std::ranges::upper_bound(areas, address, {}, [](const Area& area) { return area.range.end; });
  return next != areas.end() && next->range.contains(address) ? &*next : nullptr;
}

bool is_glibc(const Area& area) {
  const std::string_view name = base_name(area.mapping.path);
  return name.starts_with("libc.so.6") || name.starts_with("libc-2.") ||
         name.starts_with("libpthread");
}

}  // namespace hotstack::heap
