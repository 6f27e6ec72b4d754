#pragma once

#include <string>
#include <string_view>

namespace hotstack {

// The function's name as its source spells it, without parameters.
std::string demangle(std::string_view symbol);

}  // namespace hotstack
