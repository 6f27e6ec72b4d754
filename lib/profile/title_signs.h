// What the title of a database's session says, as PostgreSQL writes it.
#pragma once

#include <string_view>

namespace hotstack {

inline bool title_awaits_lock(std::string_view title) { return title.ends_with(" waiting"); }
// It keeps its locks until its client says more.
inline bool title_keeps_locks(std::string_view title) {
  return title.ends_with(" idle in transaction");
}

}  // namespace hotstack
