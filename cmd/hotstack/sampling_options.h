#pragma once

#include <optional>
#include <string>

#include "command.h"
#include "record/options.h"

namespace hotstack {

// Removes the decimal number at the start of `text`. Signs and exponents are not taken.
std::optional<double> take_decimal(std::string_view& text);
// From 1 to `most`; and ticks a second. Both throw UsageError.
uint64_t parse_count(const std::string& text, uint64_t most);
double parse_rate(const std::string& text);
// Seconds, as `0.5`, or with a unit, as `500ms`. Throws UsageError.
Nanos parse_duration(const std::string& text);

// How a snapshot is taken: for every command that takes one. `record` must outlive the parsing.
void add_capture_options(const Options& options, RecordOptions& record);

// -d, -r and -n, for the commands that take many. `duration` stays empty without -d.
void add_tick_options(const Options& options, RecordOptions& record, std::optional<Nanos>& duration,
                      const std::string& default_duration);

}  // namespace hotstack
