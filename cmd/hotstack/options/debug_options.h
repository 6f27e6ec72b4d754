#pragma once

#include "command.h"
#include "record/options.h"

namespace hotstack {

// Where else to look for debug information. `record` must outlive the parsing.
void add_debug_options(const Options& options, RecordOptions& record);

// Only --debug-dir.
void add_debug_dir_option(const Options& options, std::vector<std::string>& directories);

}  // namespace hotstack
