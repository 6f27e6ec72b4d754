#pragma once

#include "formats/format.h"

namespace hotstack {

// pprof's protocol buffer, before compression.
void write_pprof(const Profile& profile, const View& view, const Screen& screen, std::ostream& out);

}  // namespace hotstack
