#include "recording.h"

#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <sstream>

#include "analyze/words.h"
#include "console.h"
#include "end_requests.h"
#include "formats/printable.h"
#include "formats/text/findings.h"
#include "options/target_options.h"
#include "precious_files.h"
#include "profile/merge.h"
#include "progress.h"
#include "target/census.h"

namespace hotstack {
namespace {

std::string progress_text(const Recorder& recorder, const RecordOptions& options) {
  if (!recorder.progress().empty()) return printable(recorder.progress()) + "; Ctrl-C skips it";
  if (!recorder.sampling()) return "Naming frames; Ctrl-C skips the rest";
  std::string done = fmt::format("{:.1f} s", in_seconds(recorder.elapsed()));
  if (options.duration > Nanos{}) {
    done += fmt::format(" of {:g}", in_seconds(options.duration));
  } else if (options.ticks > 0) {
    done = fmt::format("tick {} of {}", recorder.stats().ticks, options.ticks);
  }
  if (options.probes.alone) {
    return fmt::format("Probing, {} so far: {}; Ctrl-C ends it and prints the result",
                       counted(recorder.hit_count(), "hit"), done);
  }
  return fmt::format("Sampling {}: {}; Ctrl-C ends it and prints the result",
                     counted(recorder.thread_count(), "thread"), done);
}

// The verdict so far, laid out for the terminal, if it is of a deadlock.
std::string early_verdict(const Recorder& recorder) {
  const auto [verdict, findings] = diagnose_for_reader(recorder.profile());
  if (findings.empty() || findings[0].kind != FindingKind::deadlock) return "";
  std::ostringstream out;
  TextPage page(screen_of(STDERR_FILENO), out);
  print_verdict(verdict, page);
  return out.str();
}

// Returns whether a signal ended it.
bool sample(Recorder& recorder, const RecordOptions& options, EndRequests& requests) {
  constexpr Nanos kBetweenVerdicts = std::chrono::milliseconds(250);
  const bool judges = options.command.empty() && !options.dump && !options.probes.alone;
  // In less than a second, most deadlocks are only possible ones.
  Instant next_verdict = Clock::now() + std::chrono::seconds(1) + kBetweenVerdicts;
  Progress progress;
  std::optional<Instant> first_request;
  while (!recorder.finished()) {
    if (requests.pump(recorder) != 0) {
      if (!first_request) first_request = Clock::now();
      recorder.stop();
      if (Clock::now() - *first_request > EndRequests::kEcho) recorder.abandon();
    }
    for (const std::string& notice : recorder.take_notices()) {
      progress.clear();
      complain("warning: " + notice);
    }
    const Instant now = Clock::now();
    if (judges && now >= next_verdict && recorder.sampling() && Progress::is_seen()) {
      progress.set_heading(early_verdict(recorder));
      // Its cost grows with the profile, and a long recording is not made to find a hang.
      next_verdict =
          now + std::max({kBetweenVerdicts, (Clock::now() - now) * 100, recorder.elapsed() / 4});
    }
    // The terminal belongs to the command while that runs.
    if (options.command.empty() || recorder.command_status()) {
      progress.show(progress_text(recorder, options));
    }
  }
  return first_request.has_value();
}

int await_command(Recorder& recorder, EndRequests& requests) {
  while (requests.dismissal() == 0 && !recorder.command_status()) requests.pump(recorder);
  if (const auto status = recorder.command_status()) return *status;
  complain(fmt::format("the command goes on, as pid {}", recorder.command()));
  return 128 + requests.dismissal();
}

[[noreturn]] void fail_with(std::vector<std::string> reasons, const std::string& last) {
  std::erase(reasons, last);
  complain_of_many("", reasons);
  throw Error(last);
}

// People name a server's master, and its workers have the work.
std::string suggest_children(const Profile& profile) {
  if (isatty(STDERR_FILENO) == 0 || profile.processes.size() != 1 ||
      keeps_any_sample(profile, {.state = StateFilter::running})) {
    return "";
  }
  const size_t below = with_descendants(take_census(), {profile.processes[0].pid}).size() - 1;
  if (below == 0) return "";
  return fmt::format("no thread ran, but it has {} below it; --children samples those too",
                     counted(below, "process"));
}

std::string interrupted_warning(const std::vector<pid_t>& left_over) {
  return fmt::format("the interrupt left {} of the processes out", left_over.size());
}

// Dumps the processes for which there were no descriptors, as many at a time as there are.
void dump_in_turns(std::vector<pid_t> pids, const RecordOptions& options, EndRequests& requests,
                   Profile& profile) {
  while (!pids.empty()) {
    try {
      std::vector<std::string> warnings;
      const Selection rest{.pids = std::exchange(pids, {})};
      Recorder recorder(select_targets(rest, warnings, &pids), options);
      const bool interrupted = sample(recorder, options, requests);
      merge_into(profile, profile_of(recorder, warnings));
      if (interrupted) break;
    } catch (const Error& error) {
      profile.warnings.emplace_back(error.what());
    }
  }
  if (!pids.empty()) profile.warnings.push_back(interrupted_warning(pids));
}

Profile ask_hosts(const Recording& recording, EndRequests& requests) {
  const RecordOptions& options = recording.options;
  const double seconds_of_ticks = static_cast<double>(options.ticks) / options.rate;
  const Nanos time = options.duration > Nanos{}
                         ? options.duration
                         : Nanos(static_cast<int64_t>(std::min(seconds_of_ticks, 1e9) * 1e9));
  if (!options.command.empty()) {
    throw UsageError("--via cannot start a command; select a job that runs, as with --name");
  }
  if (!options.dump && time == Nanos{}) {
    throw UsageError("--via needs an end, since Ctrl-C does not reach the hosts; give -d or -n");
  }
  Gatherer gatherer(recording.via.plan(time));
  for (Progress progress; !gatherer.finished();) {
    if (requests.pump(gatherer) != 0) gatherer.interrupt();
    progress.show(fmt::format("Waiting for the hosts: {} answered; Ctrl-C does without the rest",
                              gatherer.answered()));
  }
  requests.release_interrupt();
  Profile profile = std::move(gatherer).finish();
  if (!profile.has_stacks() && !profile.counts_hits()) {
    fail_with(profile.warnings,
              profile.warnings.empty() ? "no host yielded a stack" : profile.warnings.back());
  }
  if (!recording.selection.ranks.empty()) keep_ranks(profile, recording.selection.ranks);
  return profile;
}

}  // namespace

Profile profile_of(const Recorder& recorder, const std::vector<std::string>& warnings) {
  Profile profile = recorder.profile();
  const std::vector<std::string>& failures = recorder.failures();
  profile.warnings.insert(profile.warnings.begin(), failures.begin(), failures.end());
  profile.warnings.insert(profile.warnings.begin(), warnings.begin(), warnings.end());
  return profile;
}

void require_stacks(const Recorder& recorder, const Profile& profile) {
  if (profile.has_stacks()) return;
  std::vector<std::string> reasons = profile.warnings;
  // Beside a refusal, advice on what some samples lack would only lead away from the fix.
  if (!recorder.failures().empty()) {
    std::erase_if(reasons, [](const std::string& warning) {
      return warning.find(kWithoutStack) != std::string::npos;
    });
  }
  if (reasons.empty()) {
    throw Error(profile.samples() == 0 && std::ranges::all_of(profile.processes, &Process::exited)
                    ? "the target ended before the first sample; to profile a short run, start "
                      "it with: hotstack -- CMD"
                    : "no thread yielded a stack; `hotstack doctor` may tell why");
  }
  fail_with(reasons, recorder.failures().empty() ? reasons.back() : recorder.failures().back());
}

int Recording::run() {
  if (!Via::answers()) outputs.open();
  if (via.asks()) {
    EndRequests requests;
    outputs.write(ask_hosts(*this, requests), view, [&] { requests.release(); });
    return 0;
  }
  std::vector<std::string> warnings;
  std::vector<Target> targets;
  const bool has_command = !options.command.empty();
  if (has_command) check_before_command();
  std::vector<pid_t> left_over;
  RankVariables rank_variables;
  if (!has_command) {
    targets =
        select_targets(selection, warnings, options.dump ? &left_over : nullptr, &rank_variables);
  }
  outputs.check(spare_command, options.command);
  outputs.check(spare_programs, targets);
  options.children = has_command || (selection.children && left_over.empty());
  options.command_writes_to_stderr = outputs.profile_on_stdout();

  EndRequests requests(has_command ? EndRequests::Subject::command
                                   : EndRequests::Subject::running_targets);
  std::optional<Recorder> recorder(std::in_place, std::move(targets), options);
  const bool interrupted = sample(*recorder, options, requests);
  Profile profile = profile_of(*recorder, warnings);
  if (recorder->probe_failed()) {
    complain(recorder->failures().back());
    if (recorder->command() != 0) await_command(*recorder, requests);
    return 1;
  }
  // That a probe has had no hit is a result.
  const bool probed = profile.counts_hits() && !profile.processes.empty();
  if (recorder->command() == 0) {
    if (left_over.empty()) {
      // Counts without stacks still say which threads are busy, but they are no result.
      if (!probed && (!recorder->failures().empty() || profile.samples() == 0))
        require_stacks(*recorder, profile);
    } else {
      recorder.reset();
      if (!interrupted) dump_in_turns(left_over, options, requests, profile);
      if (interrupted) profile.warnings.push_back(interrupted_warning(left_over));
    }
    pin_ranks(profile, rank_variables);
    requests.release_interrupt();
    if (Via::answers()) {
      requests.release();
      Via::send(std::move(profile));
      return 0;
    }
    outputs.write(
        profile, view, [&] { requests.release(); },
        selection.children || probed ? "" : suggest_children(profile));
    if (!profile.has_stacks() && !probed) throw Error("no stack at all could be had");
    return 0;
  }

  if (profile.samples() == 0 && profile.warnings.empty() && !probed) {
    profile.warnings.emplace_back("the command ended before the first sample");
  }
  bool written = true;
  try {
    if (!selection.ranks.empty()) keep_ranks(profile, selection.ranks);
    outputs.write(profile, view, JobControl::let_stops_through);
  } catch (const Error& error) {
    complain(error.what());
    written = false;
  }
  outputs.close();
  const int status = await_command(*recorder, requests);
  recorder->share_interrupt_of_command();
  return status == 0 && !written ? 1 : status;
}

}  // namespace hotstack
