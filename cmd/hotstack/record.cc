#include "command.h"
#include "options/sampling_options.h"
#include "options/target_options.h"
#include "options/view_options.h"
#include "recording.h"

namespace hotstack {
namespace {

class Record : public Command {
 public:
  void declare(const Options& options) override {
    add_target_options(options, recording_.selection);
    add_tick_options(options, recording_.options, duration_, "5; no limit with -n or -- CMD");
    add_capture_options(options, recording_.options);
    recording_.via.declare(options);
    add_view_options(options, recording_.view);
    recording_.outputs.declare(options);
    options.footer(
        "Examples:\n"
        "  hotstack 1234                                    sample for 5 s and print the report\n"
        "  hotstack -- make -j8                             start a command and sample it\n"
        "  hotstack 1234 --cpu -f folded | flamegraph.pl    only what was running, as a graph");
  }

  std::vector<std::string>* program() override { return &recording_.options.command; }

  int run() override {
    RecordOptions& options = recording_.options;
    const bool has_command = !options.command.empty();
    if (has_command && !recording_.selection.empty()) {
      throw UsageError("give either processes or -- CMD, not both");
    }
    if (!has_command && recording_.selection.empty()) {
      throw UsageError("name what to profile: a pid, or -- CMD; see hotstack --help");
    }
    const bool open_ended = has_command || options.ticks > 0;
    options.duration = duration_.value_or(std::chrono::seconds(open_ended ? 0 : 5));
    return recording_.run();
  }

 private:
  Recording recording_;
  std::optional<Nanos> duration_;
};

const bool kRecordAdded =
    add_command<Record>("record", "Sample processes or a command, then report (the default)");

}  // namespace
}  // namespace hotstack
