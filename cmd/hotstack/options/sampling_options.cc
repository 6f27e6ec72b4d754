#include "options/sampling_options.h"

#include <fmt/format.h>

#include "options/debug_options.h"
#include "options/values.h"

namespace hotstack {

void add_capture_options(const Options& options, RecordOptions& record) {
  const Options group = options.group("Sampling");
  const auto choose = [&record](StopPolicy policy) {
    return [&record, policy] {
      if (record.stops != StopPolicy::where_safe && record.stops != policy) {
        throw UsageError("give either --no-stop or --always-stop, not both");
      }
      record.stops = policy;
    };
  };
  group.flag("--no-stop", "Never stop a thread; running ones are sampled through perf events",
             choose(StopPolicy::never));
  group.flag("--always-stop", "Stop running threads even where that may cut a system call short",
             choose(StopPolicy::always));
  group.flag("--no-follow", "Do not look at the processes that the targets wait for",
             [&record] { record.follow = false; });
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
