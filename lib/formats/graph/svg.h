#pragma once

#include "formats/format.h"

namespace hotstack {

// A flame graph under the findings.
void write_svg(const Profile& profile, const View& view, const Screen& screen, std::ostream& out);

}  // namespace hotstack
