// What a child does between its fork and its work.
#pragma once

#include <set>
#include <string>
#include <vector>

#include "os/error.h"

namespace hotstack {

// A child that may never end must not keep a pipe of the user's open.
void close_all_but(const std::set<int>& kept);

// Looks for the program on PATH, and starts it. Returns only if that fails.
Errno exec_program(const std::vector<std::string>& arguments);

}  // namespace hotstack
