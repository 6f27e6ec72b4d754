#pragma once

#include "formats/read/input.h"
#include "profile/profile.h"

namespace hotstack {

// Reads a saved profile, or several in a row, which are merged.
Profile read_json(Input& input);

}  // namespace hotstack
