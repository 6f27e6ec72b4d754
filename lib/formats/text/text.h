#pragma once

#include "formats/format.h"

namespace hotstack {

// The report for a person: the verdict and the findings, then the running stacks, the waiting ones,
// and what the profile cost.
void write_text(const Profile& profile, const View& view, const Screen& screen, std::ostream& out);

// Its running and waiting stacks alone.
void write_text_stacks(const Profile& profile, const View& view, const Screen& screen,
                       std::ostream& out);

}  // namespace hotstack
