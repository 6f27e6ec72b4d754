// The arguments of options. A mistake in one throws UsageError.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "os/clock.h"

namespace hotstack {

// Removes the decimal number at the start of `text`. Signs and exponents are not taken.
std::optional<double> take_decimal(std::string_view& text);
// From 1 to `most`.
uint64_t parse_count(const std::string& text, uint64_t most);
// Ticks a second.
double parse_rate(const std::string& text);
// Seconds, as `0.5`, or with a unit, as `500ms`.
Nanos parse_duration(const std::string& text);
Nanos parse_positive_duration(const std::string& text);
// Bytes, or with a unit, as `512M`.
uint64_t parse_size(const std::string& text);
const std::string& not_empty(const std::string& text);

}  // namespace hotstack
