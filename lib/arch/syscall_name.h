#pragma once

#include <string>

namespace hotstack {

// Empty for -1.
std::string syscall_name(int number);

}  // namespace hotstack
