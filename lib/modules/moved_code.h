// Databases and node can copy their code to anonymous or huge pages, which they put in its place.
#pragma once

#include <vector>

#include "os/proc/proc_text.h"

namespace hotstack {

// Gives each executable mapping that stands where a file's code would the name of that file, and
// marks it as `moved`. Only its bytes can tell whether that is right.
void claim_moved_code(std::vector<Mapping>& mappings);

// Where to compare such a mapping with its file. Some of it may be padding, or patched.
std::vector<AddressRange> probes_in(AddressRange moved);

}  // namespace hotstack
