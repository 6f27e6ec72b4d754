#include "watch/watcher.h"

#include <fmt/format.h>
#include <poll.h>
#include <sys/wait.h>

#include <algorithm>

#include "analyze/words.h"

namespace hotstack {
namespace {

constexpr Nanos kLongestRefresh = std::chrono::seconds(20);
// Of the 5 s after SIGTERM, the rest is for writing.
constexpr Nanos kLongestTermRefresh = std::chrono::milliseconds(2500);
// The ranks of a job often crash together.
constexpr Nanos kCompany = std::chrono::milliseconds(100);
constexpr Nanos kLongestGathering = std::chrono::seconds(2);
constexpr Nanos kLastHookWait = std::chrono::seconds(60);

std::string name_of_process(pid_t pid) {
  const auto dir = ProcDir::open(pid);
  return dir ? dir->status().value_or({}).name : "";
}

std::string pid_words(pid_t pid) {
  const std::string name = name_of_process(pid);
  return name.empty() ? fmt::format("process {}", pid) : process_words({.pid = pid, .name = name});
}

Firing* find_firing(std::vector<Firing>& firings, std::string_view trigger) {
  const auto found = std::ranges::find(firings, trigger, &Firing::trigger);
  return found == firings.end() ? nullptr : &*found;
}

}  // namespace

Watcher::Watcher(WatchOptions options, std::vector<Target> targets,
                 const std::vector<std::string>& warnings, Say say)
    : options_(std::move(options)),
      say_(std::move(say)),
      first_target_(targets.empty() ? 0 : targets[0].pid),
      relay_(!options_.record.command.empty()),
      recorder_(std::move(targets), options_.record),
      window_(recorder_, options_.history),
      cool_down_(options_.cool_down),
      checks_(options_, recorder_, cool_down_) {
  for (const std::string& warning : warnings) warn(warning);
}

int Watcher::run() {
  while (!recorder_.finished() && !leaving_ && !complete_) {
    step();
    tasks_.remove_if([](BackgroundTask& task) { return task.ended(); });
    notice(recorder_.sampling() && !leaving_ && job() != 0 ? checks_.go_round(job())
                                                           : std::vector<Firing>{});
    for (const std::string& warning : checks_.take_warnings()) warn(warning);
  }
  checks_.end();
  detach(Request::Kind::detach);
  recorder_.stop();
  if (!await([&] { return recorder_.finished(); }, kLongestRefresh)) recorder_.abandon();

  if (recorder_.probe_failed()) return 1;
  const bool has_command = recorder_.command() != 0;
  const auto command_ended = [&] { return !has_command || recorder_.command_status(); };
  // Too many workers may have been lost.
  if (!complete_ && !await(command_ended, std::chrono::seconds(1)))
    say_("the watch is over, and the job goes on");
  while (!await(command_ended, std::chrono::hours(1))) {
  }
  dump_wanted_ = false;
  if (!complete_) notice({});
  if (crashes_passed_over_ > 1) {
    say_(fmt::format("{} crashes left no incident, because of --cool-down", crashes_passed_over_));
  }
  if (!has_command && recorder_.thread_count() == 0 && incidents_ == 0 && !warnings_.empty()) {
    say_("no process could be watched");
    return recorder_.failure_status();
  }
  if (options_.save_always && !complete_) save_outcome();
  await(
      [&, before = interruptions_] {
        return std::ranges::all_of(tasks_, &BackgroundTask::ended) || interruptions_ != before;
      },
      kLastHookWait);
  await([] { return false; }, std::max(linger_until_, Clock::now()) - Clock::now());
  recorder_.share_interrupt_of_command();
  return recorder_.command_status().value_or(failed_ ? 1 : 0);
}

void Watcher::step() {
  std::vector<pollfd> watched = {{relay_.fd(), POLLIN, 0}, {recorder_.fd(), POLLIN, 0}};
  for (const BackgroundTask* task : tasks()) watched.push_back({task->fd(), POLLIN, 0});
  const bool hurry = relay_.owes() || !crashes_.empty() || warned_;
  poll(watched.data(), watched.size(), hurry ? 10 : recorder_.longest_wait_ms());

  // Before the recorder, which may reap any child when it has lost a worker.
  for (BackgroundTask* task : tasks()) task->ended();
  recorder_.pump();
  window_.slide();
  for (const std::string& failure : recorder_.take_failures()) warn(failure);
  for (const std::string& notice : recorder_.take_notices()) warn(notice);
  if (watched[0].revents != 0) {
    for (const SignalRelay::Arrival& arrival : relay_.receive()) take_signal(arrival);
    reap_strays();
  }
  if (recorder_.command() != 0 && !recorder_.command_status()) {
    relay_.pass_on(recorder_.command(), term_ || warned_ ? SIGTERM : 0);
  }
}

bool Watcher::await(const std::function<bool()>& condition, Nanos patience) {
  for (const Instant deadline = Clock::now() + patience; !condition(); step()) {
    if (Clock::now() >= deadline) return false;
  }
  return true;
}

void Watcher::take_signal(const SignalRelay::Arrival& arrival) {
  const int signal = arrival.signal;
  if (signal == SIGUSR1) dump_wanted_ = true;
  if (signal != SIGTERM && signal != SIGINT && signal != SIGHUP && signal != SIGQUIT) return;
  ++interruptions_;
  if (options_.record.command.empty()) leaving_ = true;
  if (signal == SIGTERM && options_.record.catch_term && recorder_.sampling() && !complete_)
    term_ = arrival.sender;
}

std::vector<BackgroundTask*> Watcher::tasks() {
  std::vector<BackgroundTask*> all = checks_.tasks();
  for (BackgroundTask& task : tasks_) all.push_back(&task);
  return all;
}

// The orphans of checks and hooks come to us, and as the init of a container all others do.
void Watcher::reap_strays() {
  const std::vector<BackgroundTask*> ours = tasks();
  for (siginfo_t event{}; waitid(P_ALL, 0, &event, WEXITED | WNOHANG | WNOWAIT) == 0; event = {}) {
    const pid_t pid = event.si_pid;
    if (pid == 0 || pid == recorder_.command() || pid == recorder_.worker()) return;
    const auto task = std::ranges::find(ours, pid, &BackgroundTask::pid);
    if (task != ours.end()) (*task)->ended();
    waitpid(pid, nullptr, WNOHANG);
  }
}

void Watcher::warn(const std::string& text) {
  constexpr size_t kMostWarnings = 30;
  if (warnings_.size() > kMostWarnings || std::ranges::count(warnings_, text) > 0) return;
  warnings_.push_back(warnings_.size() < kMostWarnings ? text : "further warnings are left out");
  const bool fatal = recorder_.probe_failed() || (!options_.record.command.empty() &&
                                                  recorder_.command() == 0 && recorder_.finished());
  say_((fatal ? "" : "warning: ") + warnings_.back());
}

// Makes an incident of `firings`, and of whatever signals have to add.
void Watcher::notice(std::vector<Firing> firings) {
  if (std::exchange(dump_wanted_, false)) firings.push_back({"manual", "hotstack got SIGUSR1"});
  take_signals_of_job(firings);
  take_hits(firings);
  if (firings.empty()) return let_signals_go();

  bool refreshed = false;
  const Instant began = Clock::now();
  for (;;) {
    if (!crashes_.empty() || warned_) await([] { return false; }, kCompany);
    const bool in_time = Clock::now() - began < kLongestGathering;
    if (!refreshed || (urgent() && in_time)) {
      take_signals_of_job(firings);
      refreshed = refresh();
    }
    if (!refreshed || !urgent() || !in_time) break;
  }
  // A SIGTERM has no time to wait for an incident of its own.
  if (term_) note_term(*std::exchange(term_, std::nullopt), 0, firings);
  respond(make_incident(std::move(firings), refreshed));
}

void Watcher::take_signals_of_job(std::vector<Firing>& firings) {
  if (term_) note_term(*std::exchange(term_, std::nullopt), 0, firings);
  for (const Caught& caught : recorder_.take_caught()) {
    holding_ = true;
    if (caught.signal == SIGTERM) {
      note_term(caught.details.sender, caught.pid, firings);
    } else {
      note_crash(caught, firings);
    }
  }
  // The kernel tells no tracer of some, such as seccomp's SIGSYS.
  for (const Ending& ending : recorder_.take_crashed()) {
    note_crash({ending.pid, ending.signal}, firings);
    std::erase(known_crashes_, ending.pid);
  }
}

void Watcher::take_hits(std::vector<Firing>& firings) {
  for (const message::Hit& hit : recorder_.take_hits()) {
    const ProbeRequest& probe = options_.record.probes.requests.at(hit.probe);
    const std::string key = fmt::format("probe {}", hit.probe);
    if (std::ranges::count(firings, key, &Firing::key) > 0 || !cool_down_.admit(key, Clock::now()))
      continue;
    firings.push_back({probe.writes ? "write" : "call",
                       fmt::format("thread {}{} {} {}", hit.tid,
                                   hit.thread.empty() ? "" : " \"" + hit.thread + "\"",
                                   probe.writes ? "wrote to" : "called", probe.place),
                       {hit.pid},
                       key});
    hits_.emplace_back(hit.probe, hit.time);
  }
}

void Watcher::note_crash(const Caught& crash, std::vector<Firing>& firings) {
  constexpr size_t kMostKnown = 8192;
  if (std::ranges::count(known_crashes_, crash.pid) > 0) return;
  known_crashes_.push_back(crash.pid);
  if (known_crashes_.size() > kMostKnown) known_crashes_.pop_front();

  const std::string text =
      fmt::format("{} {} {}", pid_words(crash.pid),
                  crash.details.tid != 0 ? "got" : "was killed by", signal_name(crash.signal));
  // Programs are loaded at random pages, so only the offset in one tells two places apart.
  const std::string key =
      fmt::format("crash {} {} {}", crash.signal, crash.pc % kPageSize, name_of_process(crash.pid));
  const bool admitted = cool_down_.admit(key, Clock::now()) || crash.pid == job();
  if (Firing* firing = find_firing(firings, "crash")) {
    firing->pids.push_back(crash.pid);
  } else if (admitted) {
    firings.insert(firings.begin(), {"crash", text, {crash.pid}});
  } else {
    if (crashes_passed_over_++ == 0)
      say_(text + ", as one before it did; --cool-down passes over such");
    return;
  }
  crashes_.push_back(crash);
}

void Watcher::note_term(pid_t sender, pid_t receiver, std::vector<Firing>& firings) {
  if (find_firing(firings, "term") != nullptr || !cool_down_.admit("term", Clock::now())) return;
  warned_ = Clock::now();
  firings.push_back(
      {"term", fmt::format("{} got SIGTERM{}", receiver != 0 ? pid_words(receiver) : "hotstack",
                           sender != 0 ? fmt::format(" from pid {}", sender) : "")});
}

// Has every thread sampled now. False if that could not be done.
bool Watcher::refresh() {
  const uint32_t request = recorder_.ask(Request::Kind::refresh);
  std::optional<Instant> warned = warned_;
  await(
      [&] {
        if (term_ && !warned) warned = Clock::now();
        return recorder_.answered(request) || recorder_.finished() ||
               (warned && Clock::now() > *warned + kLongestTermRefresh);
      },
      kLongestRefresh);
  return recorder_.answered(request);
}

void Watcher::let_signals_go() {
  if (std::exchange(holding_, false)) recorder_.ask(Request::Kind::release);
  crashes_.clear();
  warned_.reset();
}

void Watcher::save_outcome() {
  const std::optional<Ending>& ending = recorder_.command_ending();
  // The incident says how it ended, and a second row would count it twice.
  if (blamed_ && ending && ending->signal != 0) return;
  std::string text = leaving_ ? "the watch was ended" : "the job has ended";
  if (ending && ending->signal != 0) text = "the job was killed by " + signal_name(ending->signal);
  if (ending && ending->signal == 0) text += fmt::format(" with status {}", ending->status);
  std::vector<std::string> lines;
  if (save(make_incident({{"exit", text}}, false), lines).empty()) say_(lines.back());
}

}  // namespace hotstack
