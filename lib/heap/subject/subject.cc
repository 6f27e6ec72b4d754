#include "heap/subject/subject.h"

#include <algorithm>

#include "arch/ranges.h"
#include "os/parse.h"

namespace hotstack::heap {

const Area* area_at(std::span<const Area> areas, uint64_t address) {
  return element_at(areas, address, &Area::range);
}

bool is_glibc(const Area& area) {
  const std::string_view name = base_name(area.mapping.path);
  return name.starts_with("libc.so.6") || name.starts_with("libc-2.") ||
         name.starts_with("libpthread");
}

}  // namespace hotstack::heap
