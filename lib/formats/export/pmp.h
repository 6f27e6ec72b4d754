#pragma once

#include "formats/format.h"

namespace hotstack {

// One line a stack, `count leaf,caller,root`, the commonest first, as pt-pmp prints them.
void write_pmp(const Profile& profile, const View& view, const Screen& screen, std::ostream& out);

}  // namespace hotstack
