#pragma once

#include <string_view>

#include "profile/frame.h"

namespace hotstack {

// The frame for a name from a perf map or jitdump. V8's and HotSpot's forms are cut down to the
// function, so that the versions that each tier compiles group together.
Frame jit_frame(std::string_view name);

}  // namespace hotstack
