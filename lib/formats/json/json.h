#pragma once

#include "formats/format.h"

namespace hotstack {

// Rises only when an older reader would misread a file. Every version must stay readable.
inline constexpr int kJsonVersion = 1;

// The saved profile, with its findings. It loses nothing, so the view does not apply.
void write_json(const Profile& profile, const View& view, const Screen& screen, std::ostream& out);

}  // namespace hotstack
