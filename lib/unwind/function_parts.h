#pragma once

#include <vector>

#include "unwind/code_map.h"

namespace hotstack {

// `function`, and then what compilers and linkers have split off from it, such as its `.cold` part:
// the code to which it jumps with its frame still standing.
std::vector<AddressRange> function_parts(AddressRange function, CodeMap& code);

}  // namespace hotstack
