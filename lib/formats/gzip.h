#pragma once

#include <functional>
#include <ostream>
#include <string_view>

namespace hotstack {

using Producer = std::function<void(std::ostream&)>;

// Compresses what `produce` writes, as it is written. The same bytes always give the same result.
void write_gzipped(std::ostream& out, const Producer& produce);

// The same as a producer, for OutputFile.
Producer gzipped(Producer plain);
// `path` without a last .gz.
std::string_view unpacked_name(std::string_view path);

}  // namespace hotstack
