#include "record/sampler/sampled_process.h"

#include <fmt/format.h>

#include <algorithm>
#include <thread>

#include "facts/relatives.h"
#include "os/proc/freezer.h"
#include "target/describe.h"
#include "target/refusal.h"

namespace hotstack {
namespace {

constexpr int kMostExtraTicks = 32;
// The descriptors of further processes are not read: those of a large job tell the same story.
constexpr uint32_t kMostCensuses = 64;

}  // namespace

SampledProcess::SampledProcess(const SamplerContext& all, Target target)
    : shared_{all, {all.walk, std::make_shared<ProcessAccess>(target.pid, std::move(target.dir))}},
      only_threads_(std::move(target.only_threads)) {}

bool SampledProcess::start() {
  const ProcDir& dir = shared_.walked.access->dir();
  described_ = describe_process(pid(), dir);
  // A main thread that has exited shows no memory, but the others do.
  std::vector<Mapping> mappings;
  Errno error = shared_.walked.space.refresh(pid(), shared_.all.options.dump ? &mappings : nullptr);
  const bool try_others = error.gone() || error.refused();
  for (const pid_t tid : try_others ? dir.list_ids("task").value_or({}) : std::vector<pid_t>{}) {
    if (tid == pid()) continue;
    const Errno other = shared_.walked.space.refresh(tid);
    if (other.gone()) continue;
    error = other;
    break;
  }
  if (error.refused()) check_for_exit();
  if (error.refused() && !ended_) fail(explain_refusal(pid(), dir));
  if (ended_) return false;
  shared_.in_pid_namespace = described_.inner_pid != 0;
  shared_.index = shared_.all.numbering.add_process();
  started_ = true;
  described_.executable = shared_.walked.space.executable();
  shared_.send(message::ProcessSeen{shared_.index, described_, shared_.all.followed});
  const RecordOptions& options = shared_.all.options;
  const bool census =
      !options.probes.alone &&
      (shared_.all.followed || shared_.all.numbering.live_processes() <= kMostCensuses);
  shared_.watch = shared_.all.facts.watch(shared_.index, shared_.walked.access,
                                          {.census = census,
                                           .follow = options.follow,
                                           .thorough = !options.dump && !options.unattended});
  if (shared_.all.options.dump) shared_.watch->saw_mappings(std::move(mappings));
  report_changes();
  return !ended_;
}

void SampledProcess::on_tick() {
  if (ended_ || (!started_ && !start())) return;
  if (shared_.all.options.probes.alone) return look_without_sampling();
  if (shared_.all.tick.thorough) shared_.watch->outdate();
  check_now_and_then();
  check_stalls();
  if (stands_still()) return;
  const bool is_first = threads_.empty();
  list_threads();
  if (ended_) return;
  if (is_first) defer_most_threads();
  if (!scanning_) scanning_ = quiet_threads_may_have_run() || shared_.all.tick.thorough;
  // A tick can take seconds on a crowded machine, and the answers must not wait for its end.
  Instant next_harvest = Clock::now() + kLongestUnseen * 2;
  for (SampledThread* thread : active_) {
    on_tick(*thread);
    if (!thread->pending() || Clock::now() < next_harvest) continue;
    for (SampledThread* earlier : active_) earlier->poll_pending();
    next_harvest = Clock::now() + kLongestUnseen * 2;
  }
  if (scanning_) {
    const Instant began = Clock::now();
    for (const auto& [tid, thread] : threads_) on_tick(*thread);
    next_scan_ = std::min(next_turn(began, 25), Clock::now() + kLongestUnseen * 4);
    known_quiet_ = began;
  }
  report_changes();
  sort_threads();
  if (shared_.all.options.dump && std::ranges::none_of(active_, &SampledThread::pending)) {
    shared_.all.facts.hand_over(shared_.watch);
  }
}

// For the end, an exec and new children.
void SampledProcess::look_without_sampling() {
  const Instant began = Clock::now();
  const ProcDir& dir = shared_.walked.access->dir();
  if (began < next_check_) return;
  check_for_exit();
  if (ended_) return;
  check_forks();
  if (const auto status = dir.status(); status && status->name != described_.name) {
    shared_.walked.space.refresh(pid());
    described_.name = status->name;
    described_.executable = shared_.walked.space.executable();
    shared_.send(message::ProcessSeen{shared_.index, described_});
  }
  for (const pid_t tid :
       shared_.all.options.children ? dir.list_ids("task").value_or({}) : std::vector<pid_t>{}) {
    std::ranges::copy(parse_ids(dir.read(task_path(tid, "children")).value_or("")),
                      std::back_inserter(children_));
  }
  next_check_ = next_turn(began, 50);
}

void SampledProcess::on_tick(SampledThread& thread) {
  // Only a thread that has run can have forked.
  if (thread.on_tick() && shared_.all.options.children) note_children_of(thread);
}

SampledProcess::Leads SampledProcess::take_leads() {
  auto leads = started_ && !ended_ ? shared_.watch->take_leads() : std::nullopt;
  if (!leads) return {std::exchange(relatives_, {})};
  if (leads->locks) {
    shared_.sought_locks = std::move(*leads->locks);
    ++shared_.hunts;
    for (const auto& [tid, thread] : threads_) thread->search_for_locks();
  }
  return {std::move(leads->processes), leads->locks.has_value()};
}

void SampledProcess::call_roll(Nanos now, bool urgent) {
  constexpr Nanos kBetweenReadings = std::chrono::milliseconds(20);
  ProcessRuntimes& runtimes = shared_.walked.runtimes;
  const RecordOptions& options = shared_.all.options;
  if (!started_ || ended_) return;
  if (!urgent && (now < next_roll_ || options.dump || !deferred_.empty())) return;
  // A read that gets stuck is not made again.
  const bool is_first = next_roll_ == Nanos(0);
  if (options.dump && !is_first) return;
  next_roll_ = now + std::chrono::seconds(options.unattended ? 10 : 1);
  std::vector<RollCaller::Attendee> attendees;
  for (const auto& [tid, thread] : threads_) {
    if (!thread->ended()) attendees.push_back(thread->attendee());
  }
  if (attendees.empty()) return;
  runtimes.update(attendees[0].tid);
  if (options.dump && !shared_.all.followed) roll_caller_.task_values = {shared_.index};
  const Instant began = Clock::now();
  const auto call = [&](Nanos time, Nanos pause) {
    message::RollSeen seen = roll_caller_.call(
        shared_.walked, attendees, [&](pid_t tid) { return threads_.at(tid)->has_run(); }, time,
        pause);
    seen.process = shared_.index;
    shared_.send(seen);
    const auto is_held_elsewhere = [](const ThreadWait& one) {
      return !one.wait.shared_as.empty() && one.wait.holders.empty();
    };
    if (options.follow && std::ranges::any_of(seen.roll.waits, is_held_elsewhere))
      relatives_ = relatives_of(pid());
    return std::ranges::any_of(seen.roll.tasks,
                               [](const TaskGroup& one) { return !one.wait.holders.empty(); });
  };
  // One look does not tell a task that is stuck from one that has to wait its turn.
  const bool is_only = urgent && is_first;
  if (call(now, is_only ? kBetweenReadings : Nanos(0)) && is_only) {
    std::this_thread::sleep_for(kBetweenReadings * 5);
    call(now + (Clock::now() - began), Nanos(0));
  }
  next_roll_ =
      std::max(next_roll_, now + (Clock::now() - began) * (options.unattended ? 1000 : 20));
}

void SampledProcess::note_all_children() {
  for (const auto& [tid, thread] : threads_) note_children_of(*thread);
}

void SampledProcess::note_children_of(const SampledThread& thread) {
  const auto text = shared_.walked.access->dir().read(task_path(thread.tid(), "children"));
  if (!text) return;
  const std::vector<pid_t> children = parse_ids(*text);
  children_.insert(children_.end(), children.begin(), children.end());
}

void SampledProcess::list_threads() {
  const ProcDir& dir = shared_.walked.access->dir();
  const Instant began = Clock::now();
  const size_t count = dir.thread_count().value_or(0);
  if (!list_again_ && count == listed_) return;
  list_again_ = true;
  if (began < next_listing_ && threads_.size() > kFewThreads && !shared_.all.tick.thorough) return;

  // The main thread counts for as long as any other lives.
  const std::vector<pid_t> tids =
      count == 1 ? std::vector{pid()} : dir.list_ids("task").value_or({});
  listed_ = tids.size();
  list_again_ = false;
  next_listing_ = next_turn(began, 25);
  for (const pid_t tid : tids) {
    if (threads_.contains(tid)) continue;
    if (!only_threads_.empty() && !std::ranges::binary_search(only_threads_, tid)) continue;
    auto& thread = threads_[tid] = std::make_unique<SampledThread>(shared_, tid);
    active_.push_back(thread.get());
  }
  // Whether the main thread may be stopped depends on what the others are doing.
  std::stable_partition(active_.begin(), active_.end(),
                        [&](SampledThread* t) { return t->tid() != pid(); });
}

// These change without any thread having run.
void SampledProcess::check_now_and_then() {
  const Instant now = Clock::now();
  if (now < next_check_) return;
  next_check_ = now + std::chrono::milliseconds(200 + 5 * shared_.all.numbering.live_processes());
  refresh_some_names();
  check_forks();
  const bool frozen = is_frozen(shared_.walked.access->dir());
  if (std::exchange(shared_.frozen, frozen) != frozen) forget_samples();
}

void SampledProcess::check_forks() {
  const ThreadFiles main(shared_.walked.access, pid());
  shared_.walked.access->set_may_share_pages(main.stat().value_or({}).forked_without_exec() ||
                                             !main.children().empty());
}

// A few threads at a time, in turn.
void SampledProcess::refresh_some_names() {
  for (size_t left = std::min(threads_.size(), kFewThreads); left > 0; --left) {
    auto next = threads_.upper_bound(last_renamed_);
    if (next == threads_.end()) next = threads_.begin();
    last_renamed_ = next->first;
    if (next->second->quiet()) next->second->refresh_name();
  }
}

// When a file or a page has come after all, threads that sleep on may have better stacks.
void SampledProcess::check_stalls() {
  const int passed =
      shared_.all.walk.modules.stalls_passed() + shared_.walked.access->stalls_passed();
  if (std::exchange(stalls_passed_, passed) == passed) return;
  shared_.walked.runtimes.recover_from_stall();
  forget_samples();
}

void SampledProcess::forget_samples() {
  active_.clear();
  for (const auto& [tid, thread] : threads_) {
    thread->forget();
    active_.push_back(thread.get());
  }
}

void SampledProcess::report_changes() {
  const auto label = [&] { return label_process(pid(), described_.name); };
  const auto main = threads_.find(pid());
  const bool renamed = main != threads_.end() && !main->second->name().empty() &&
                       main->second->name() != described_.name;
  if (renamed || shared_.walked.space.executable() != described_.executable) {
    if (shared_.walked.space.executable() != described_.executable) shared_.watch->saw_exec();
    if (renamed) described_.name = main->second->name();
    described_.executable = shared_.walked.space.executable();
    shared_.send(message::ProcessSeen{shared_.index, described_, shared_.all.followed});
  }
  if (!shared_.refused && std::ranges::any_of(active_, &SampledThread::refused)) {
    shared_.refused = true;
    shared_.send(message::Failure{explain_refusal(pid(), shared_.walked.access->dir())});
  }
  if (shared_.walked.access->stalled() && !std::exchange(told_of_stall_, true)) {
    shared_.all.walk.warn(fmt::format(
        "a read of {} did not return, as when a page waits for FUSE or userfaultfd; its stacks "
        "end where they would have to wait too",
        label()));
  }
  if (const auto& architecture = shared_.walked.space.foreign()) {
    fail(fmt::format("cannot profile {}: it is a program for {}, and hotstack unwinds only {}",
                     label(), *architecture, kMachineName));
  }
}

// A dump has no next tick to find a new process, or the thread that an exec has left.
bool SampledProcess::needs_another_tick() const {
  return shared_.all.options.dump && extra_ticks_ < kMostExtraTicks &&
         std::ranges::all_of(threads_, [](const auto& entry) { return entry.second->ended(); });
}

void SampledProcess::poll_pending() {
  for (SampledThread* thread : active_) thread->poll_pending();
  if (ended_) return;
  if (needs_another_tick()) {
    ++extra_ticks_;
    sort_threads();
    list_again_ = true;
    on_tick();
  }
  if (started_ && !ended_) report_changes();
}

Urgency SampledProcess::urgency() const {
  if (ended_) return Urgency::none;
  Urgency most = needs_another_tick() ? Urgency::soon : Urgency::none;
  for (const SampledThread* thread : active_) most = std::max(most, thread->urgency());
  return most;
}

size_t SampledProcess::running_threads() const {
  return std::ranges::count_if(active_, &SampledThread::was_running);
}

void SampledProcess::give_up() {
  for (SampledThread* thread : active_) thread->give_up();
}

void SampledProcess::check_for_exit() {
  if (ended_) return;
  const ProcDir& dir = shared_.walked.access->dir();
  const auto status = dir.status();
  described_.exited = !status || status->process_ended();
  const auto lives = [&](pid_t tid) {
    return !dir.thread_status(tid).value_or({.state = 'X'}).dead();
  };
  if (described_.exited || (!only_threads_.empty() && std::ranges::none_of(only_threads_, lives))) {
    end();
  }
}

void SampledProcess::fail(const std::string& text) {
  shared_.send(message::Failure{text});
  end();
}

void SampledProcess::end() {
  if (std::exchange(ended_, true)) return;
  for (const auto& [tid, thread] : threads_) thread->end();
  if (!started_) return;
  shared_.send(message::ProcessSeen{shared_.index, described_, shared_.all.followed});
  shared_.all.numbering.end_process();
}

}  // namespace hotstack
