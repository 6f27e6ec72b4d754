#pragma once

#include <optional>
#include <string>

#include "command.h"
#include "record/options.h"

namespace hotstack {

// How a snapshot is taken: for every command that takes one. `record` must outlive the parsing.
void add_capture_options(const Options& options, RecordOptions& record);

// -d, -r and -n, for the commands that take many. `duration` stays empty without -d.
void add_tick_options(const Options& options, RecordOptions& record, std::optional<Nanos>& duration,
                      const std::string& default_duration);

}  // namespace hotstack
