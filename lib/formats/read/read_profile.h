#pragma once

#include "formats/read/input.h"
#include "profile/profile.h"

namespace hotstack {

// Reads a saved profile, folded stacks, or another tool's text, told apart by their content. Throws
// an Error that names the file, the place and the cause.
Profile read_profile(Input& input);

}  // namespace hotstack
