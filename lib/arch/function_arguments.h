#pragma once

#include <span>

namespace hotstack {

// The registers, by DWARF number, in which a C function gets its first integers and pointers.
std::span<const unsigned> function_argument_registers();

}  // namespace hotstack
