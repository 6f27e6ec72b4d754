#pragma once

#include <string>
#include <string_view>

namespace hotstack {

// What a program has written over its arguments to tell what it is doing, given its `cmdline`.
// Empty if it has not. Some copy their arguments into the title, so that is cut where those may
// begin.
std::string rewritten_title(std::string_view cmdline);

}  // namespace hotstack
