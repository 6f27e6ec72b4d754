#pragma once

#include "command.h"
#include "profile/views/view.h"

namespace hotstack {

// Declares the options that fill in `view`, which must outlive the parsing.
void add_view_options(const Options& options, View& view);

}  // namespace hotstack
