// What a Watcher does when a trigger has fired.
#include <fmt/format.h>
#include <fmt/ranges.h>
#include <unistd.h>

#include <algorithm>

#include "analyze/words.h"
#include "capture/owed_signal.h"
#include "heap/after_crash.h"
#include "heap/reading.h"
#include "os/parse.h"
#include "os/verbose.h"
#include "watch/cores.h"
#include "watch/incident_folder.h"
#include "watch/watcher.h"

namespace hotstack {
namespace {

constexpr Nanos kLongestWrite = std::chrono::seconds(30);
constexpr Nanos kLongestTermWrite = std::chrono::milliseconds(4800);
constexpr Nanos kLongestStandDown = std::chrono::seconds(2);
constexpr Nanos kLongestHeapCheck = std::chrono::seconds(3);
constexpr Nanos kLongestCore = std::chrono::minutes(10);
// mpirun kills all ranks as soon as one has exited after its SIGTERM.
constexpr Nanos kTimeForOtherRanks = std::chrono::seconds(1);
constexpr Nanos kLongestHook = std::chrono::seconds(60);

bool has_trigger(const Incident& incident, std::string_view trigger) {
  return std::ranges::count(incident.firings, trigger, &Firing::trigger) > 0;
}

// The latest with that id. One that came and went between two ticks is added.
Process& process_with(Profile& profile, pid_t pid) {
  std::vector<Process>& all = profile.processes;
  const auto found = std::ranges::find(all.rbegin(), all.rend(), pid, &Process::pid);
  if (found != all.rend()) return *found;
  all.push_back({.pid = pid, .exited = true});
  return all.back();
}

// The folder's path, or an empty line and the reason; then the summary.
std::string write_incident(const Incident& incident, const std::string& parent) {
  std::vector<std::string> lines = incident_summary(incident);
  std::string path;
  try {
    path = write_folder(parent, incident_name(incident), incident_files(incident));
    lines.push_back("the incident is in " + path);
  } catch (const Error& error) {
    lines.emplace_back(error.what());
  }
  for (std::string& line : lines) line.resize(std::min<size_t>(line.size(), 1000));
  lines.insert(lines.begin(), path);
  return fmt::format("{}", fmt::join(lines, std::string_view("\0", 1)));
}

// Processes, held by their folders in /proc so that a later one with the same id is left alone.
class ProcessSet {
 public:
  void add(pid_t pid) {
    if (auto dir = ProcDir::open(pid)) dirs_.emplace(pid, std::move(*dir));
  }
  void add_live(const Profile& profile) {
    for (const Process& process : profile.processes) {
      if (!process.exited) add(process.pid);
    }
  }
  bool empty() {
    std::erase_if(dirs_, [](const auto& entry) {
      const auto status = entry.second.status();
      return !status || status->process_ended();
    });
    return dirs_.empty();
  }
  bool traced() const {
    return std::ranges::any_of(
        dirs_, [](const auto& entry) { return entry.second.status().value_or({}).tracer != 0; });
  }
  void signal(int number) {
    if (empty()) return;
    for (const auto& [pid, dir] : dirs_) kill(pid, number);
  }

 private:
  std::map<pid_t, ProcDir> dirs_;
};

}  // namespace

Incident Watcher::make_incident(std::vector<Firing> firings, bool refreshed) {
  Profile whole = recorder_.profile();
  for (uint32_t probe = 0; probe < whole.probes.size(); ++probe) {
    std::erase_if(whole.probes[probe].listed, [&](const ProbeHit& hit) {
      return std::ranges::count(hits_, std::pair(probe, hit.time)) == 0;
    });
  }
  hits_.clear();
  Incident incident{std::move(firings), window_.cut(whole),
                    options_.record.command.empty() ? "" : options_.record.command[0], job()};
  Profile& profile = incident.profile;
  profile.warnings.insert(profile.warnings.begin(), warnings_.begin(), warnings_.end());
  if (!refreshed && recorder_.sampling()) {
    profile.warnings.emplace_back("there was no time to wait for the last samples and their names");
  }
  if (const auto& ending = recorder_.command_ending()) {
    Process& command = process_with(profile, ending->pid);
    if (command.name.empty()) command.name = base_name(options_.record.command[0]);
    command.outcome.status = ending->status;
    command.outcome.signal = ending->signal;
  }
  for (const Caught& crash : crashes_) {
    ProcessOutcome& outcome = process_with(profile, crash.pid).outcome;
    outcome.signal = crash.signal;
    outcome.caught = crash.details;
    outcome.caught.sampled = refreshed && crash.details.tid != 0;
  }
  add_heap_damage(profile);
  for (Firing& firing : incident.firings) {
    if (firing.trigger == "manual" || firing.trigger == "exit") continue;
    const std::set<pid_t> pids(firing.pids.begin(), firing.pids.end());
    for (Process& process : profile.processes) {
      const bool concerned = pids.empty() ? !process.exited : pids.contains(process.pid);
      if (concerned && process.outcome.trigger.empty()) process.outcome.trigger = firing.trigger;
    }
    if (firing.trigger == "crash" && pids.size() > 1) {
      firing.text += fmt::format(", and {} crashed", counted(pids.size() - 1, "other process"));
    }
  }
  return incident;
}

// The processes that have crashed are held meanwhile, so there is little time.
void Watcher::add_heap_damage(Profile& profile) {
  constexpr size_t kMostRead = 4;
  const Instant end = Clock::now() + kLongestHeapCheck;
  for (size_t i = 0; i < std::min(crashes_.size(), kMostRead) && !warned_; ++i) {
    Process& process = process_with(profile, crashes_[i].pid);
    const auto request = heap::request_after_crash(profile, process);
    const auto dir = ProcDir::open(process.pid);
    if (!request || !dir) continue;
    try {
      // Under Yama only an ancestor may open its memory. That cannot block while it is held.
      heap::Reading reading(heap::open_process(process.pid, *dir), *request);
      await([&] { return reading.pump() || term_; }, end - Clock::now());
      if (reading.report() && !reading.report()->damage.empty())
        process.outcome.heap_damage = reading.report()->damage[0];
    } catch (const Error& error) {
      verbose("the heap of process {} is not checked: {}", process.pid, error.what());
    }
  }
}

void Watcher::respond(const Incident& incident) {
  std::vector<std::string> lines;
  const std::string folder = save(incident, lines);
  ++incidents_;

  // After SIGTERM there is no time for more, and the job is being ended anyway.
  const bool warned = has_trigger(incident, "term");
  const bool caught =
      std::ranges::any_of(crashes_, [](const Caught& c) { return c.details.tid != 0; });
  const bool wants_cores =
      (options_.cores > 0 || !options_.core_ranks.empty()) && !folder.empty() && !warned;
  const bool wants_hold = options_.hold > Nanos{} && !warned;
  const bool parks = caught && (wants_cores || wants_hold) && can_park(incident, lines);
  const bool holds = parks && wants_hold;
  if (parks) detach(Request::Kind::park);
  // A crash that is not parked will be over before gdb could start.
  const bool lets_die = caught && wants_cores && !parks;
  if (lets_die) leave_cores_to_kernel(lines);
  if (warned && std::ranges::any_of(ranks_of(incident.profile), &std::optional<Rank>::has_value)) {
    linger_until_ = Clock::now() + kTimeForOtherRanks;
  }
  let_signals_go();
  for (const std::string& line : lines) say_(line);

  if (wants_cores) {
    const Profile moment = last_moment(incident.profile);
    auto chosen = choose_for_cores(moment, options_.cores, options_.core_ranks);
    if (chosen.empty()) say_("no core file: none of the processes that were asked for is there");
    if (const RankSet missing = options_.core_ranks.without(ranks_of(moment));
        !missing.empty() && !chosen.empty()) {
      say_("warning: " + missing_ranks_warning(missing));
    }
    std::erase_if(chosen, [&](const Process* p) { return lets_die && p->outcome.caught.tid != 0; });
    take_cores(chosen, folder, parks);
  }
  if (wants_cores && !holds) recorder_.ask(Request::Kind::resume);
  if (!options_.hook.empty() && !folder.empty()) run_hook(incident, folder);
  if (holds) {
    hold(incident);
    recorder_.ask(Request::Kind::resume);
  }

  const bool by_hand = incident.firings.size() == 1 && has_trigger(incident, "manual");
  blamed_ = blamed_ || !by_hand;
  if (options_.kill && !by_hand && !warned) {
    kill_job();
  } else if (incidents_ == options_.most_incidents) {
    complete_ = true;
    term_.reset();
    say_(fmt::format("the watch ends after {}, and leaves the job alone",
                     counted(incidents_, "incident")));
  }
}

void Watcher::leave_cores_to_kernel(std::vector<std::string>& lines) const {
  for (const Caught& crash : crashes_) {
    if (crash.details.tid == 0) continue;
    lines.push_back(fmt::format("no core file of process {} by gdb; {}", crash.pid,
                                allow_kernel_core(crash.pid)));
  }
}

// A job is stopped only if the kernel would continue it should hotstack be killed.
bool Watcher::can_park(const Incident& incident, std::vector<std::string>& lines) const {
  for (const Caught& crash : crashes_) {
    if (crash.details.tid == 0 || OwedSignal::can_reach(crash.pid)) continue;
    lines.push_back(
        fmt::format("warning: process {} is another user's, and cannot be kept stopped safely for "
                    "--hold or --cores; run hotstack as that user, or as the host's root",
                    crash.pid));
    return false;
  }
  const auto strangers = std::ranges::count_if(incident.profile.processes, [](const Process& p) {
    return !p.exited && !OwedSignal::can_reach(p.pid);
  });
  if (strangers > 0) {
    lines.push_back(
        fmt::format("warning: {} of another user cannot be kept stopped safely, and will run on; "
                    "run hotstack as the host's root",
                    counted(strangers, "process")));
  }
  return true;
}

// Returns the folder's path, or nothing. The last of `lines` then says why.
std::string Watcher::save(const Incident& incident, std::vector<std::string>& lines) {
  std::string report;
  try {
    const auto writer = tasks_.insert(tasks_.end(), BackgroundTask::of([&] {
                                        return write_incident(incident, options_.folder);
                                      }));
    await(
        [&] { return writer->ended() || (warned_ && Clock::now() > *warned_ + kLongestTermWrite); },
        kLongestWrite);
    if (writer->ended() && writer->status() == 0) {
      report = writer->output();
    } else {
      report = fmt::format(
          "{0}{1}{0}the incident under {2} {3}", '\0', incident.firings[0].text, options_.folder,
          writer->ended() ? "could not be written: " + writer->output() : "is still being written");
    }
  } catch (const Error&) {
    // A job that has used up its processes is just what a watch is for.
    report = write_incident(incident, options_.folder);
  }
  std::string_view rest = report;
  std::string path(take_until(rest, '\0'));
  while (!rest.empty()) lines.emplace_back(take_until(rest, '\0'));
  failed_ = failed_ || path.empty();
  return path;
}

void Watcher::detach(Request::Kind how) {
  const uint32_t request = recorder_.ask(how);
  await([&] { return recorder_.answered(request) || recorder_.finished(); }, kLongestStandDown);
}

void Watcher::take_cores(const std::vector<const Process*>& processes, const std::string& folder,
                         bool parked) {
  const uint64_t before = interruptions_;
  for (const Process* process : processes) {
    // A tracer lets go of all its threads at once, and then takes the rest of the job back.
    if (!parked) {
      detach(Request::Kind::detach);
      recorder_.ask(Request::Kind::resume, process->pid);
    }
    std::string problem;
    try {
      const BackgroundTask& task = tasks_.emplace_back(BackgroundTask::of([&] {
        write_core(folder, *process);
        return "";
      }));
      const auto is_over = [&] { return tasks_.back().ended(); };
      await([&] { return is_over() || interruptions_ != before; }, kLongestCore);
      if (!is_over())
        return say_(
            fmt::format("gdb is still writing the core file of {}", process_words(*process)));
      if (task.status() != 0) problem = task.output().empty() ? "gdb failed" : task.output();
    } catch (const Error& error) {
      problem = error.what();
    }
    if (problem.empty()) {
      say_(fmt::format("the core file of {} is {}/core.{}", process_words(*process), folder,
                       process->pid));
      continue;
    }
    if (process->outcome.caught.tid != 0) problem += "; " + allow_kernel_core(process->pid);
    say_(fmt::format("gdb wrote no core file of {}: {}", process_words(*process), problem));
  }
}

void Watcher::run_hook(const Incident& incident, const std::string& folder) {
  const Firing& firing = incident.firings[0];
  const pid_t pid = firing.pids.empty() ? job() : firing.pids[0];
  try {
    BackgroundTask& hook =
        tasks_.emplace_back(BackgroundTask::run({"/bin/sh", "-c", options_.hook},
                                                {{"HOTSTACK_INCIDENT", folder},
                                                 {"HOTSTACK_TRIGGER", firing.trigger},
                                                 {"HOTSTACK_PID", std::to_string(pid)}},
                                                BackgroundTask::Output::shown));
    await([&, before =
                  interruptions_] { return hook.ended() || urgent() || interruptions_ != before; },
          kLongestHook);
    if (hook.status() != 0)
      say_(fmt::format("warning: --exec ended with status {}", hook.status()));
  } catch (const Error& error) {
    warn(error.what());
  }
}

void Watcher::hold(const Incident& incident) {
  constexpr size_t kMostNamed = 4;
  ProcessSet crashed;
  std::vector<std::string> commands;
  for (const Process& process : incident.profile.processes) {
    if (process.outcome.caught.tid == 0) continue;
    crashed.add(process.pid);
    if (commands.size() < kMostNamed) commands.push_back(fmt::format("  gdb -p {}", process.pid));
  }
  say_(fmt::format("the job is held for {}, or until: kill -USR1 {}\n  To debug it:\n{}",
                   duration_words(options_.hold), getpid(), fmt::join(commands, "\n")));
  const Instant end = Clock::now() + options_.hold;
  const uint64_t before = interruptions_;
  const auto is_over = [&] {
    return std::exchange(dump_wanted_, false) || interruptions_ != before || leaving_ || term_ ||
           crashed.empty() || (Clock::now() >= end && !crashed.traced());
  };
  while (!await(is_over, std::chrono::hours(1))) {
  }
}

void Watcher::kill_job() {
  complete_ = true;
  term_.reset();
  ProcessSet job_processes;
  const auto add_all = [&] {
    if (recorder_.command() != 0 && !recorder_.command_status())
      job_processes.add(recorder_.command());
    refresh();
    job_processes.add_live(recorder_.profile());
  };
  add_all();
  detach(Request::Kind::detach);
  if (job_processes.empty()) return;
  say_("ending the job, as --kill asks");
  job_processes.signal(SIGTERM);
  job_processes.signal(SIGCONT);
  if (await([&] { return job_processes.empty(); }, options_.kill_after)) return;
  if (recorder_.sampling()) add_all();
  job_processes.signal(SIGKILL);
}

}  // namespace hotstack
