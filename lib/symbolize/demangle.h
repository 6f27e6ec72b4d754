#pragma once

#include <string>
#include <string_view>

namespace hotstack {

// The symbol of the function that a compiler's clone was made from: f for f.isra.0.cold.
std::string_view without_clone_suffix(std::string_view symbol);

// The function's name as its source spells it, without parameters: from C++, Rust (both schemes,
// without hashes) and Fortran modules. A clone gets its function's name.
std::string demangle(std::string_view symbol);
// The same, but a C++ function keeps what tells it from its overloads.
std::string demangle_with_parameters(std::string_view symbol);
// On this thread, after hundreds of symbols that each took too long.
bool demangler_has_given_up();
inline constexpr std::string_view kLeftMangled =
    "some names stay mangled, since too many symbols took too long; c++filt reads them";
// Whether a name from another tool's output is still a symbol of one of those languages.
bool looks_mangled(std::string_view name);

}  // namespace hotstack
