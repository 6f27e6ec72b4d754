// What --verbose shows: each thing that was tried, and why it was taken or not.
#pragma once

#include <fmt/format.h>

#include <functional>
#include <string>

namespace hotstack {

// Empty without --verbose. A process that has no standard error replaces it before it starts its
// threads, any of which may then call it.
inline std::function<void(const std::string&)>& verbose_sink() {
  static auto& sink = *new std::function<void(const std::string&)>;
  return sink;
}

template <class... Values>
void verbose(fmt::format_string<Values...> format, Values&&... values) {
  if (verbose_sink()) verbose_sink()(fmt::format(format, std::forward<Values>(values)...));
}

}  // namespace hotstack
