// What PostgreSQL's sessions say in their titles: `postgres: app shop [local] UPDATE waiting`.
#pragma once

#include <string_view>

#include "os/parse.h"

namespace hotstack {

// Empty for any other title. The name of the cluster may come before the user's.
inline std::string_view database_in_title(std::string_view title) {
  if (!title.starts_with("postgres: ")) return {};
  title.remove_prefix(title.rfind(": ") + 2);
  take_word(title);
  return take_word(title);
}

inline bool title_awaits_lock(std::string_view title) {
  return title.ends_with(" waiting") && !database_in_title(title).empty();
}

// Such a session keeps its locks until its client says more.
inline bool may_keep_lock_from(std::string_view title, std::string_view waiters_title) {
  return title.ends_with(" idle in transaction") && title_awaits_lock(waiters_title) &&
         database_in_title(title) == database_in_title(waiters_title);
}

}  // namespace hotstack
