#pragma once

#include <cstddef>
#include <string>
#include <string_view>

namespace hotstack {

// The start of printable `text` that fits in `columns`, with `…` if there is more.
std::string fit_text(std::string_view text, size_t columns);

// A function's printable name for a frame of `columns`. It keeps the function's own name to the
// last, in any language. web/fit.js does the same, for frames that a script lays out.
std::string fit_name(std::string_view name, size_t columns);

}  // namespace hotstack
