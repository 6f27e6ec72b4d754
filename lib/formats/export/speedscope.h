#pragma once

#include "formats/format.h"

namespace hotstack {

// speedscope's own format: each thread's samples, in time order.
void write_speedscope(const Profile& profile, const View& view, const Screen& screen,
                      std::ostream& out);

}  // namespace hotstack
