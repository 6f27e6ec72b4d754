#pragma once

#include "command.h"
#include "target/selection.h"

namespace hotstack {

// Declares the operands and options that fill in `selection`, which must outlive the parsing.
void add_target_options(const Options& options, Selection& selection);
void add_ranks_option(const Options& options, RankSet& ranks);

// For `-- CMD`: says what will spoil the profile while the user can still spare the run.
void check_before_command();

}  // namespace hotstack
