#include "watch/trigger_checks.h"

#include <fmt/format.h>

#include <algorithm>
#include <csignal>
#include <cstdlib>

#include "analyze/words.h"
#include "os/parse.h"
#include "watch/incident_folder.h"
#include "watch/redact.h"

namespace hotstack {
namespace {

constexpr Nanos kShortestCheckLimit = std::chrono::seconds(30);
constexpr Nanos kSpaceInterval = std::chrono::seconds(30);

// Each folder that is short, and its warning, with a zero byte after both.
std::string find_short_folders(const WatchOptions& options) {
  const char* temporary = std::getenv("TMPDIR");
  std::string found;
  for (const auto& [role, folder] :
       {std::pair<std::string, std::string>{"incident", options.folder},
        {"temporary", temporary != nullptr && *temporary != 0 ? temporary : "/tmp"}}) {
    const std::optional<uint64_t> space = free_space(folder);
    if (!space || *space >= options.min_free) continue;
    found += fmt::format("{1}{0}the {1} folder {2} has only {3} free, less than --min-free {4}{0}",
                         '\0', role, folder, size_words(*space), size_words(options.min_free));
  }
  return found;
}

}  // namespace

TriggerChecks::TriggerChecks(const WatchOptions& options, const Recorder& recorder,
                             CoolDown& cool_down)
    : options_(options),
      recorder_(recorder),
      cool_down_(cool_down),
      triggers_(options.rules),
      timeouts_(options.timeouts) {
  for (const std::string& command : options.checks) {
    checks_.push_back({command, Clock::now() + options.check_interval});
  }
}

std::vector<Firing> TriggerChecks::go_round(pid_t job) {
  try {
    mind_space();
    for (Check& check : checks_) tend(check, job);
  } catch (const Error& error) {
    warnings_.emplace_back(error.what());
  }
  if (!options_.rules.empty() && Clock::now() >= triggers_due_) {
    const Nanos before = own_cpu_time();
    triggered_ = triggers_.check(recorder_.profile());
    // Less often for a large job, but before the history has moved past what was not yet seen.
    const Nanos rest = std::min((own_cpu_time() - before) * 300, options_.history / 3);
    triggers_due_ = Clock::now() + std::max(triggers_.interval(), rest);
  }
  std::vector<Firing> holding = triggered_;
  for (const Check& check : checks_) {
    if (check.failure) holding.push_back(*check.failure);
  }
  std::vector<Firing> firings = keep_news(holding);
  std::erase_if(timeouts_, [&](Nanos timeout) {
    if (recorder_.elapsed() < timeout) return false;
    firings.push_back({"timeout", "the job has not ended after " + duration_words(timeout)});
    return true;
  });
  return firings;
}

std::vector<Firing> TriggerChecks::keep_news(const std::vector<Firing>& holding) {
  std::vector<Firing> news;
  std::set<std::pair<std::string, pid_t>> reported;
  for (const Firing& firing : holding) {
    const std::vector<pid_t> pids = firing.pids.empty() ? std::vector<pid_t>{0} : firing.pids;
    const auto is_known = [&](pid_t pid) { return reported_.contains({firing.key, pid}); };
    const bool fires =
        !std::ranges::all_of(pids, is_known) && cool_down_.admit(firing.key, Clock::now());
    if (fires) news.push_back(firing);
    for (const pid_t pid : pids) {
      if (fires || is_known(pid)) reported.emplace(firing.key, pid);
    }
  }
  reported_ = std::move(reported);
  return news;
}

void TriggerChecks::tend(Check& check, pid_t job) {
  if (!check.running) {
    if (Clock::now() < check.due) return;
    check.due = Clock::now() + options_.check_interval;
    check.running = BackgroundTask::run({"/bin/sh", "-c", check.command},
                                        {{"HOTSTACK_PID", std::to_string(job)}},
                                        BackgroundTask::Output::collected);
    return;
  }
  const Nanos limit = std::max(options_.check_interval, kShortestCheckLimit);
  const bool ended = check.running->ended();
  if (!ended && check.running->age() < limit) return;
  check.running->signal(SIGKILL);
  check.failure.reset();
  if (!ended || check.running->status() != 0) {
    // The command can hold a password, and an incident is for passing on.
    const std::string name =
        checks_.size() == 1 ? "the check" : fmt::format("check {}", &check - checks_.data() + 1);
    std::string text = ended ? fmt::format("{} ended with status {}", name, check.running->status())
                             : fmt::format("{} did not end within {}", name, duration_words(limit));
    const std::string_view said = trim(check.running->output());
    if (!said.empty())
      text += ": " + without_quotes_of(check.command, said.substr(said.rfind('\n') + 1, 300));
    check.failure = {.trigger = "check", .text = text, .key = name};
  }
  check.running.reset();
}

void TriggerChecks::mind_space() {
  if (options_.min_free == 0) return;
  if (!space_check_ && Clock::now() >= space_due_) {
    space_due_ = Clock::now() + kSpaceInterval;
    space_check_ = BackgroundTask::of([&] { return find_short_folders(options_); });
  }
  if (!space_check_ || !space_check_->ended()) return;
  const std::set<std::string> known = std::exchange(short_folders_, {});
  for (std::string_view found = space_check_->output(); !found.empty();) {
    const std::string role(take_until(found, '\0'));
    const std::string_view warning = take_until(found, '\0');
    if (!known.contains(role)) warnings_.emplace_back(warning);
    short_folders_.insert(role);
  }
  space_check_.reset();
}

std::vector<BackgroundTask*> TriggerChecks::tasks() {
  std::vector<BackgroundTask*> tasks;
  if (space_check_) tasks.push_back(&*space_check_);
  for (Check& check : checks_) {
    if (check.running) tasks.push_back(&*check.running);
  }
  return tasks;
}

void TriggerChecks::end() {
  for (const BackgroundTask* task : tasks()) task->signal(SIGKILL);
}

}  // namespace hotstack
