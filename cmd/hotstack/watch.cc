#include <fmt/format.h>

#include <algorithm>
#include <filesystem>

#include "command.h"
#include "console.h"
#include "options/probe_options.h"
#include "options/sampling_options.h"
#include "options/target_options.h"
#include "options/values.h"
#include "watch/incident_folder.h"
#include "watch/watcher.h"

namespace hotstack {
namespace {

TriggerRules::Cpu parse_cpu_rule(const std::string& text) {
  std::string_view rest = text;
  const std::optional<double> percent = take_decimal(rest);
  if (rest.starts_with('%')) rest.remove_prefix(1);
  if (percent > 0.0 && rest.starts_with(':')) {
    return {*percent / 100, parse_positive_duration(std::string(rest.substr(1)))};
  }
  throw UsageError(fmt::format("'{}' is not a share of one CPU and a time, as 95%:60s", text));
}

class Watch : public Command {
 public:
  void declare(const Options& options) override {
    add_target_options(options, selection_);
    declare_triggers(options.group("Triggers"));
    declare_incidents(options.group("Incidents"));
    declare_actions(options.group("After an incident"));
    const Options sampling = options.group("Sampling");
    sampling.value(
        "-d,--duration", "TIME", "End the watch after this time (default: no limit)",
        [this](const std::string& text) { watch_.record.duration = parse_duration(text); });
    sampling.value("-r,-F,--rate", "HZ", "Ticks a second (default: 5)",
                   [this](const std::string& text) { watch_.record.rate = parse_rate(text); });
    add_capture_options(options, watch_.record);
    options.footer(
        "SIGUSR1 to hotstack writes an incident at any time.\n"
        "Examples:\n"
        "  hotstack watch --on-stall 5m --on-crash --on-term -- ./solver input\n"
        "  hotstack watch 1234 --on-cpu 95%:60s --on-rss 8G --dir /var/tmp/incidents");
  }

  std::vector<std::string>* program() override { return &watch_.record.command; }

  int run() override {
    const RecordOptions& record = watch_.record;
    const bool has_command = !record.command.empty();
    if (has_command && !selection_.empty())
      throw UsageError("give either processes or -- CMD, not both");
    if (!has_command && selection_.empty()) {
      throw UsageError("name what to watch: a pid, or -- CMD; see hotstack watch --help");
    }
    if (has_command && !selection_.ranks.empty()) {
      throw UsageError("--ranks chooses among running processes; a command is watched whole");
    }
    if (watch_.hold > Nanos{} && !record.catch_crashes)
      throw UsageError("--hold is for crashes; add --on-crash");
    if (record.stops == StopPolicy::never && (record.catch_crashes || record.catch_term)) {
      throw UsageError(
          "--on-crash and --on-term stop a thread at each signal; leave out --no-stop");
    }
    if (record.probes.values && record.probes.requests.empty()) {
      throw UsageError("--locals is for the moment of an event; add --on-call or --on-write");
    }
    watch_.record.probes.rest = std::clamp<Nanos>(watch_.cool_down, std::chrono::milliseconds(100),
                                                  std::chrono::seconds(1));
    watch_.folder = std::filesystem::absolute(watch_.folder).lexically_normal();
    while (watch_.folder.size() > 1 && watch_.folder.ends_with('/')) watch_.folder.pop_back();
    require_writable(watch_.folder);
    if (has_command) check_before_command();
    // An incident's writer, and a shell and its program for each check.
    watch_.record.helpers_of_front = 1 + 2 * watch_.checks.size();
    std::vector<std::string> warnings;
    std::vector<Target> targets;
    if (!has_command) targets = select_targets(selection_, warnings);
    return Watcher(watch_, std::move(targets), warnings, complain).run();
  }

 private:
  void declare_triggers(const Options& group) {
    TriggerRules& rules = watch_.rules;
    group.values("--on-cpu", "PERCENT:TIME",
                 "A process uses this much of one CPU for so long: 95%:60s",
                 [&rules](const std::string& text) { rules.cpu.push_back(parse_cpu_rule(text)); });
    group.values("--on-stall", "TIME", "No stack of the job moves, and it does no I/O, for so long",
                 [&rules](const std::string& text) {
                   rules.stall.push_back(parse_positive_duration(text));
                 });
    group.values("--on-rss", "SIZE", "A process has this much resident memory: 8G",
                 [&rules](const std::string& text) { rules.resident.push_back(parse_size(text)); });
    group.values("--on-frame", "REGEX", "A sample has such a frame",
                 [&rules](const std::string& text) {
                   rules.frames.push_back({text, Pattern(not_empty(text))});
                 });
    add_probe_option(group, "--on-call", ProbeOn::calls, "This function is called",
                     watch_.record.probes);
    add_probe_option(group, "--on-write", ProbeOn::writes,
                     "This variable, or ADDR[:LEN], is written to", watch_.record.probes);
    group.values("--timeout", "TIME", "The job is still there after this time",
                 [this](const std::string& text) {
                   watch_.timeouts.push_back(parse_positive_duration(text));
                 });
    group.flag("--on-crash", "A signal such as SIGSEGV is about to kill a process",
               watch_.record.catch_crashes);
    group.flag("--on-term", "SIGTERM comes from outside the job; it is then passed on",
               watch_.record.catch_term);
    group.values("--check", "CMD", "This shell command fails",
                 [this](const std::string& text) { watch_.checks.push_back(not_empty(text)); });
    group.value(
        "--check-interval", "TIME", "How often to run it (default: 5)",
        [this](const std::string& text) { watch_.check_interval = parse_positive_duration(text); });
    group.needs("--check-interval", "--check");
  }

  void declare_incidents(const Options& group) {
    group.value("--dir", "DIR", fmt::format("Where incidents go (default: {})", watch_.folder),
                [this](const std::string& text) { watch_.folder = not_empty(text); });
    group.value(
        "--history", "TIME", "How much of the time before a trigger to keep (default: 30)",
        [this](const std::string& text) { watch_.history = parse_positive_duration(text); });
    group.flag("--locals", "Keep the values of variables at --on-call and --on-write",
               watch_.record.probes.values);
    group.flag("--save-always", "Also save the job's outcome and last samples when it ends",
               watch_.save_always);
    group.value("--min-free", "SIZE",
                "Warn if the incident or temporary folder has less (default: 64M)",
                [this](const std::string& text) { watch_.min_free = parse_size(text); });
    group.value("--cool-down", "TIME",
                "A trigger's rest, which doubles while it flaps (default: 60)",
                [this](const std::string& text) { watch_.cool_down = parse_duration(text); });
    group.value(
        "--max-incidents", "N", "End the watch after so many, and leave the job running",
        [this](const std::string& text) { watch_.most_incidents = parse_count(text, UINT32_MAX); });
  }

  void declare_actions(const Options& group) {
    group.value("--cores", "N", "Write a core file for each of up to N classes of processes",
                [this](const std::string& text) { watch_.cores = parse_count(text, 100000); });
    group.values("--core-ranks", "RANKS", "Write core files of these ranks: 0-1,12",
                 [this](const std::string& text) { watch_.core_ranks.add(text); });
    group.value("--hold", "TIME", "Keep a crashing job stopped for a debugger",
                [this](const std::string& text) { watch_.hold = parse_duration(text); });
    group.value("--exec", "CMD", "Run this shell command, with the folder in $HOTSTACK_INCIDENT",
                [this](const std::string& text) { watch_.hook = not_empty(text); });
    group.flag("--kill", "End the job, with SIGTERM and then SIGKILL", watch_.kill);
    group.value("--kill-after", "TIME", "The time between those two (default: 10)",
                [this](const std::string& text) { watch_.kill_after = parse_duration(text); });
    group.needs("--kill-after", "--kill");
  }

  Selection selection_;
  WatchOptions watch_;
};

const bool kWatchAdded =
    add_command<Watch>("watch", "Wait unattended, and save the evidence of a hang or a crash");

}  // namespace
}  // namespace hotstack
