#include "recording.h"

#include <fmt/format.h>
#include <poll.h>
#include <sys/signalfd.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <csignal>

#include "analyze/words.h"
#include "console.h"
#include "formats/printable.h"
#include "profile/merge.h"
#include "progress.h"
#include "target/census.h"

namespace hotstack {
namespace {

// Holds SIGINT and SIGTERM back, to be read as requests to end.
class EndRequests {
 public:
  EndRequests() {
    sigemptyset(&signals_);
    sigaddset(&signals_, SIGINT);
    sigaddset(&signals_, SIGTERM);
    sigprocmask(SIG_BLOCK, &signals_, nullptr);
    fd_ = Fd(signalfd(-1, &signals_, SFD_NONBLOCK | SFD_CLOEXEC));
  }

  // Waits a moment for either, lets the recorder work, and returns the signal that came, or 0.
  int pump(Recorder& recorder) const {
    std::array<pollfd, 2> watched = {{{fd_.get(), POLLIN, 0}, {recorder.fd(), POLLIN, 0}}};
    poll(watched.data(), watched.size(), 200);
    recorder.pump();
    return watched[0].revents != 0 ? take() : 0;
  }

  int pump(Gatherer& gatherer) const {
    gatherer.pump(fd_.get());
    return take();
  }

  // From now on they end the process again, as while it waits for a reader of its output.
  void release() const {
    while (take() != 0) {
    }
    sigprocmask(SIG_UNBLOCK, &signals_, nullptr);
  }

 private:
  int take() const {
    signalfd_siginfo signal{};
    return read(fd_.get(), &signal, sizeof signal) > 0 ? static_cast<int>(signal.ssi_signo) : 0;
  }

  sigset_t signals_{};
  Fd fd_;
};

std::string progress_text(const Recorder& recorder, const RecordOptions& options) {
  if (!recorder.progress().empty()) return printable(recorder.progress()) + "; Ctrl-C skips it";
  if (!recorder.sampling()) return "Naming frames; Ctrl-C skips the rest";
  std::string done = fmt::format("{:.1f} s", in_seconds(recorder.elapsed()));
  if (options.duration > Nanos{}) {
    done += fmt::format(" of {:g}", in_seconds(options.duration));
  } else if (options.ticks > 0) {
    done = fmt::format("tick {} of {}", recorder.stats().ticks, options.ticks);
  }
  return fmt::format("Sampling {}: {}; Ctrl-C ends it and prints the result",
                     counted(recorder.thread_count(), "thread"), done);
}

// Returns SIGTERM if that came, else SIGINT if that did, else 0.
int sample(Recorder& recorder, const RecordOptions& options, const EndRequests& requests) {
  // Tools such as timeout send one signal twice, to the process and to its group.
  constexpr Nanos kEcho = std::chrono::milliseconds(500);
  Progress progress;
  int gravest = 0;
  std::optional<Instant> first_request;
  while (!recorder.finished()) {
    if (const int signal = requests.pump(recorder); signal != 0) {
      if (gravest != SIGTERM) gravest = signal;
      if (!first_request) first_request = Clock::now();
      recorder.stop();
      if (Clock::now() - *first_request > kEcho) recorder.abandon();
    }
    // The terminal belongs to the command while that runs.
    if (options.command.empty() || recorder.command_status()) {
      progress.show(progress_text(recorder, options));
    }
  }
  return gravest;
}

int await_command(Recorder& recorder, const EndRequests& requests, bool terminated) {
  // Ctrl-C has reached the command too, and what it makes of that is its own affair.
  while (!terminated && !recorder.command_status()) terminated = requests.pump(recorder) == SIGTERM;
  if (const auto status = recorder.command_status()) return *status;
  complain(fmt::format("the command goes on, as pid {}", recorder.command()));
  return 128 + SIGTERM;
}

[[noreturn]] void fail_with(std::vector<std::string> reasons, const std::string& last) {
  std::erase(reasons, last);
  complain_of_many("", reasons);
  throw Error(last);
}

// People name a server's master, and its workers have the work.
void suggest_children(const Profile& profile) {
  if (isatty(STDERR_FILENO) == 0 || profile.processes.size() != 1 ||
      keeps_any_sample(profile, {.state = StateFilter::running})) {
    return;
  }
  const size_t below = with_descendants(take_census(), {profile.processes[0].pid}).size() - 1;
  if (below == 0) return;
  complain(fmt::format("no thread ran, but it has {} below it; --children samples those too",
                       counted(below, "process")));
}

std::string interrupted_warning(const std::vector<pid_t>& left_over) {
  return fmt::format("the interrupt left {} of the processes out", left_over.size());
}

// Dumps the processes for which there were no descriptors, as many at a time as there are.
void dump_in_turns(std::vector<pid_t> pids, const RecordOptions& options,
                   const EndRequests& requests, Profile& profile) {
  while (!pids.empty()) {
    try {
      std::vector<std::string> warnings;
      const Selection rest{.pids = std::exchange(pids, {})};
      Recorder recorder(select_targets(rest, warnings, &pids), options);
      const int signal = sample(recorder, options, requests);
      merge_into(profile, profile_of(recorder, warnings));
      if (signal != 0) break;
    } catch (const Error& error) {
      profile.warnings.emplace_back(error.what());
    }
  }
  if (!pids.empty()) profile.warnings.push_back(interrupted_warning(pids));
}

Profile ask_hosts(const Recording& recording) {
  const RecordOptions& options = recording.options;
  const double seconds_of_ticks =
      static_cast<double>(options.ticks) / options.rate;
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
  const EndRequests requests;
  for (Progress progress; !gatherer.finished();) {
    if (requests.pump(gatherer) != 0) gatherer.interrupt();
    progress.show(fmt::format("Waiting for the hosts: {} answered; Ctrl-C does without the rest",
                              gatherer.answered()));
  }
  requests.release();
  Profile profile = std::move(gatherer).finish();
  if (!profile.has_stacks()) {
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
  const std::vector<std::string>& reasons = profile.warnings;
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
    outputs.write(ask_hosts(*this), view);
    return 0;
  }
  std::vector<std::string> warnings;
  std::vector<Target> targets;
  const bool has_command = !options.command.empty();
  if (has_command) require_own_proc();
  std::vector<pid_t> left_over;
  if (!has_command) {
    targets = select_targets(selection, warnings, options.dump ? &left_over : nullptr);
  }
  options.children = has_command || (selection.children && left_over.empty());
  options.command_writes_to_stderr = outputs.profile_on_stdout();

  const EndRequests requests;
  std::optional<Recorder> recorder(std::in_place, std::move(targets), options);
  const int signal = sample(*recorder, options, requests);
  Profile profile = profile_of(*recorder, warnings);
  if (recorder->command() == 0) {
    if (left_over.empty()) {
      requests.release();
      // Counts without stacks still say which threads are busy, but they are no result.
      if (!recorder->failures().empty() || profile.samples() == 0)
        require_stacks(*recorder, profile);
    } else {
      recorder.reset();
      if (signal == 0) dump_in_turns(left_over, options, requests, profile);
      if (signal != 0) profile.warnings.push_back(interrupted_warning(left_over));
      requests.release();
    }
    if (Via::answers()) {
      Via::send(std::move(profile));
      return 0;
    }
    outputs.write(profile, view);
    if (!profile.has_stacks()) throw Error("no stack at all could be had");
    if (!selection.children) suggest_children(profile);
    return 0;
  }

  if (profile.samples() == 0 && profile.warnings.empty()) {
    profile.warnings.emplace_back("the command ended before the first sample");
  }
  bool written = true;
  try {
    if (!selection.ranks.empty()) keep_ranks(profile, selection.ranks);
    outputs.write(profile, view);
  } catch (const Error& error) {
    complain(error.what());
    written = false;
  }
  outputs.close();
  const int status = await_command(*recorder, requests, signal == SIGTERM);
  return status == 0 && !written ? 1 : status;
}

}  // namespace hotstack
