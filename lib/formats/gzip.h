#pragma once

#include <functional>
#include <ostream>

namespace hotstack {

// Compresses what `produce` writes, as it is written. The same bytes always give the same result.
void write_gzipped(std::ostream& out, const std::function<void(std::ostream&)>& produce);

}  // namespace hotstack
