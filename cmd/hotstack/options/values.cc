#include "options/values.h"

#include <fmt/format.h>

#include <array>
#include <cctype>
#include <charconv>
#include <cmath>

#include "os/error.h"
#include "os/parse.h"

namespace hotstack {

std::optional<double> take_decimal(std::string_view& text) {
  const std::string_view digits = text.substr(0, text.find_first_not_of("0123456789."));
  double value = 0;
  const auto [end, error] = std::from_chars(digits.begin(), digits.end(), value);
  if (error != std::errc{} || end != digits.end()) return std::nullopt;
  text.remove_prefix(digits.size());
  return value;
}

uint64_t parse_count(const std::string& text, uint64_t most) {
  const auto count = parse_integer<uint64_t>(text);
  if (count > 0U && *count <= most) return *count;
  throw UsageError(fmt::format("'{}' is not a whole number from 1 to {}", text, most));
}

double parse_rate(const std::string& text) {
  std::string_view rest = text;
  const std::optional<double> rate = take_decimal(rest);
  if (rate >= 0.01 && *rate <= 10000 && (rest.empty() || rest == "Hz" || rest == "hz"))
    return *rate;
  throw UsageError(
      fmt::format("'{}' is not a rate: give ticks a second, from 0.01 to 10000", text));
}

Nanos parse_duration(const std::string& text) {
  constexpr std::array<std::pair<std::string_view, double>, 7> kUnits = {
      {{"", 1}, {"ms", 1e-3}, {"s", 1}, {"m", 60}, {"min", 60}, {"h", 3600}, {"d", 86400}}};
  constexpr double kMostSeconds = 1e9;
  std::string_view rest = text;
  const std::optional<double> number = take_decimal(rest);
  for (const auto& [unit, seconds] : kUnits) {
    if (number && rest == unit && *number * seconds <= kMostSeconds) {
      // Rounding down could make a tiny time into 0, which means no limit.
      return Nanos(std::max<int64_t>(std::llround(*number * seconds * 1e9), *number > 0 ? 1 : 0));
    }
  }
  throw UsageError(fmt::format(
      "'{}' is not a duration: give seconds, as 0.5, or a unit, as 500ms, 2m or 1h", text));
}

Nanos parse_positive_duration(const std::string& text) {
  const Nanos duration = parse_duration(text);
  if (duration == Nanos{}) throw UsageError("the time must be more than 0");
  return duration;
}

uint64_t parse_size(const std::string& text) {
  std::string_view rest = text;
  std::optional<double> size = take_decimal(rest);
  if (const size_t unit = rest.empty() ? std::string_view::npos
                                       : std::string_view("KMGT").find(std::toupper(rest[0]));
      size && unit != std::string_view::npos) {
    *size *= static_cast<double>(uint64_t{1} << (10 * unit + 10));
    rest.remove_prefix(rest.substr(1) == "iB" ? 2 : 1);
  }
  if (size && *size < 1e18 && (rest.empty() || rest == "B" || rest == "b"))
    return static_cast<uint64_t>(*size);
  throw UsageError(fmt::format("'{}' is not a size: give bytes, or a unit, as 512M or 1.5G", text));
}

const std::string& not_empty(const std::string& text) {
  if (text.empty()) throw UsageError("the value is empty");
  return text;
}

}  // namespace hotstack
