#include "command.h"
#include "options/debug_options.h"
#include "options/probe_options.h"
#include "options/target_options.h"
#include "options/values.h"
#include "options/view_options.h"
#include "recording.h"

namespace hotstack {
namespace {

class ProbeCommand : public Command {
 public:
  void declare(const Options& options) override {
    RecordOptions& record = recording_.options;
    add_target_options(options, recording_.selection);
    const Options group = options.group("Probes");
    add_probe_option(group, "--call", ProbeOn::calls,
                     "Count the calls of this function; up to 4 probes in all", record.probes);
    add_probe_option(group, "--write", ProbeOn::writes,
                     "Count the writes to this variable, or to ADDR[:LEN]", record.probes);
    group.flag("--print", "Also show each hit, with the arguments or the variable's value",
               record.probes.values);
    group.value("-d,--duration", "TIME",
                "Seconds, or as 500ms or 2m; 0 is no limit (default: 5; none with -- CMD)",
                [this](const std::string& text) { duration_ = parse_duration(text); });
    group.value(
        "--max-depth", "N", "Keep this many of a stack's innermost frames",
        [&record](const std::string& text) { record.max_depth = parse_count(text, 1000000); });
    add_debug_options(options, record);
    recording_.via.declare(options);
    add_view_options(options, recording_.view);
    recording_.outputs.declare(options);
    options.footer(
        "Examples:\n"
        "  hotstack probe --call fsync 1234                 who calls it, and how often\n"
        "  hotstack probe --call Cache::evict --print 1234  with what\n"
        "  hotstack probe --write config.limit -- ./server  who changes it");
  }

  std::vector<std::string>* program() override { return &recording_.options.command; }

  int run() override {
    RecordOptions& options = recording_.options;
    const bool has_command = !options.command.empty();
    if (options.probes.requests.empty()) {
      throw UsageError("name what to count: --call FUNC or --write VAR; see hotstack probe --help");
    }
    if (has_command == !recording_.selection.empty()) {
      throw UsageError(has_command
                           ? "give either processes or -- CMD, not both"
                           : "name what to probe: a pid, or -- CMD; see hotstack probe --help");
    }
    options.probes.alone = true;
    options.rate = 50;  // how often new processes and libraries are looked for
    options.stops = StopPolicy::never;
    options.follow = false;
    options.duration = duration_.value_or(std::chrono::seconds(has_command ? 0 : 5));
    return recording_.run();
  }

 private:
  Recording recording_;
  std::optional<Nanos> duration_;
};

const bool kProbeAdded =
    add_command<ProbeCommand>("probe", "Count who calls a function, or writes to a variable");

}  // namespace
}  // namespace hotstack
