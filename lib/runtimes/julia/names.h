#pragma once

#include <vector>

#include "profile/frame.h"

namespace hotstack::julia {

// Turn what symbols and DWARF say of a place, innermost first, into Julia's frames.
void rename_jit_frames(std::vector<Frame>& frames);
void rename_image_frames(std::vector<Frame>& frames);

}  // namespace hotstack::julia
