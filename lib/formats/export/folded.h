#pragma once

#include "formats/format.h"

namespace hotstack {

// One line a stack, `root;caller;leaf count`, as flamegraph.pl reads it.
void write_folded(const Profile& profile, const View& view, const Screen& screen,
                  std::ostream& out);

// `stack before after`, from which flamegraph.pl draws a difference.
void write_folded_diff(const Comparison& comparison, const View& view, const Screen& screen,
                       std::ostream& out);

}  // namespace hotstack
