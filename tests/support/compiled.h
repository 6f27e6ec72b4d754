// Programs of tests/programs, compiled when a test needs them, by the compiler that it is about.
#pragma once

#include <string>

#include "support/temp_dir.h"

namespace hotstack::test {

std::string program_source(const std::string& name);

// Runs shell commands in `folder`, with $PROGRAMS set to the folder of the sources, and returns
// their output. Throws if one fails.
std::string shell(const TempDir& folder, const std::string& commands);

// The number of the line of that source whose comment is `in FUNCTION`.
unsigned marked_line(const std::string& source, const std::string& function);

}  // namespace hotstack::test
