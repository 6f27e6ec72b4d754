#include "sampling_options.h"

#include <fmt/core.h>

#include <array>
#include <charconv>
#include <cmath>

#include "debug_options.h"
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

void add_capture_options(const Options& options, RecordOptions& record) {
  const Options group = options.group("Sampling");
  group.flag("--no-stop", "Never stop a thread; running ones are sampled through perf events",
             record.no_stop);
  group.value(
      "--max-depth", "N",
      fmt::format("Keep this many of a stack's innermost frames (default: {})", record.max_depth),
      [&record](const std::string& text) { record.max_depth = parse_count(text, 1000000); });
  add_debug_options(options, record);
}

void add_tick_options(const Options& options, RecordOptions& record, std::optional<Nanos>& duration,
                      const std::string& default_duration) {
  const Options group = options.group("Sampling");
  group.value("-d,--duration", "TIME",
              "Seconds, or as 500ms or 2m; 0 is no limit (default: " + default_duration + ")",
              [&duration](const std::string& text) { duration = parse_duration(text); });
  group.value("-r,-F,--rate", "HZ",
              fmt::format("Ticks a second; each samples every thread (default: {})", record.rate),
              [&record](const std::string& text) { record.rate = parse_rate(text); });
  group.value("-n,--samples", "N", "Stop after this many ticks",
              [&record](const std::string& text) { record.ticks = parse_count(text, UINT32_MAX); });
}

}  // namespace hotstack
