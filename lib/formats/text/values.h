#pragma once

#include <set>
#include <span>

#include "formats/text/page.h"

namespace hotstack {

// Each frame with its variables. Unless `view.top` is 0, only the program's own frames show them.
void print_frame_values(const Profile& profile, std::span<const FrameValues> frames,
                        const View& view, TextPage& page);

// The section of the report for the stacks that have values. `shown` is `whole` under `view`.
// The threads of `foremost` come first.
void print_values(const Profile& whole, const Profile& shown, const View& view,
                  const std::set<pid_t>& foremost, TextPage& page);

}  // namespace hotstack
