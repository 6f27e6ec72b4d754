#pragma once

#include <string>
#include <string_view>

namespace hotstack {

// The symbol of the function that a compiler's clone was made from: f for f.isra.0.cold.
std::string_view without_clone_suffix(std::string_view symbol);

// The function's name as its source spells it, without parameters: from C++, Rust (both schemes,
// without hashes) and Fortran modules. A clone gets its function's name.
std::string demangle(std::string_view symbol);
// Whether a name from another tool's output is still a symbol of one of those languages.
bool looks_mangled(std::string_view name);

}  // namespace hotstack
