#include "record/sampler/sampled_thread.h"

#include <fmt/format.h>

#include <algorithm>

#include "arch/kernel_interface.h"
#include "capture/ptrace/standing_tracer.h"
#include "os/tasks/scheduling.h"
#include "os/verbose.h"
#include "record/sampler/advice.h"

namespace hotstack {
namespace {

constexpr Nanos kLongestPending = std::chrono::seconds(1);
constexpr int kMostStops = 12;
constexpr int kMostReads = 64;

bool needs_station(Method method) {
  return method == Method::stop || method == Method::preempt || method == Method::listen;
}

}  // namespace

void SampledThread::refresh_name() {
  if (const auto stat = files_.stat(); stat && identity_.announced()) {
    identity_.set_name(stat->name);
  }
}

void SampledThread::search_for_locks() {
  if (!std::holds_alternative<Asleep>(state_)) return;
  prepare_plan();
  if (const auto sleeper = read_sleeper(files_, plan_)) clues_.walk(sleeper->snapshot, plan_);
}

void SampledThread::poll_pending() {
  while (pending() && step(std::get<Pending>(state_))) {
  }
}

Result<ProcStat> SampledThread::read_stat() {
  auto stat = files_.stat();
  if (stat && !stat->dead()) {
    load_.note(*stat);
    risks_.note(*stat);
    exiting_ = stat->exiting();
    // That is how an exec shows, and the new program may be one that must not be stopped.
    if (tid() == process_.pid() && identity_.announced() && stat->name != name()) {
      process_.walked.space.refresh(tid());
    }
    identity_.set_name(stat->name);
  }
  return stat;
}

bool SampledThread::step(Pending& pending) {
  const std::optional<Schedstat> just_read = std::exchange(pending.just_read, std::nullopt);
  const bool awaited = station_.awaited();
  if (const std::shared_ptr<Stop> stop = station_.take_done()) {
    risks_.note(stop->answer);
    if (awaited || stop->for_registers) return take_answer(pending, *stop);
  }
  if (station_.awaited()) {
    // Our own attach makes a stopped thread runnable for a moment, so checking it would mislead.
    if (station_.under_way()->for_registers) {
      if (Clock::now() - pending.since >= kLongestPending) give_up();
      return false;
    }
    if (!station_.is_due_for_check(Clock::now())) return false;
  }

  const Result<ProcStat> stat = read_stat();
  if (stat ? stat->dead() : stat.error().gone()) {
    end();
    return false;
  }
  if (!identity_.announced()) identity_.set_name(files_.status().value_or(ProcStatus{}).name);
  if (const auto snapshot = read_if_halted()) return conclude(pending, *snapshot, std::nullopt);
  if (pending.wants_registers && stat) return order_stop(pending, *stat, {.attachable = false});

  if (stat && stat->state == 'R') {
    // On a crowded machine the first answer may never come, and a busy process would look idle.
    if (samples_ == 0) {
      process_.send(message::Sample{
          .thread = identity_.index(), .tick = pending.tick, .end = StackEnd::not_stopped});
    }
    return sample_running(pending, *stat);
  }
  // For a busy thread, the station alone decides: two checks would each bias the result.
  if (stat && load_.busy() && station_.under_way() == nullptr) {
    const Situation situation = assess(*stat);
    if (needs_station(choose_method(situation))) return order_stop(pending, *stat, situation);
  }
  std::optional<RecentState> recent;
  if (just_read && stat) recent = {*just_read, stat->state};
  if (const std::optional<bool> again = sample_sleeper(pending, stat, recent)) return *again;
  if (stat) return sample_running(pending, *stat);
  report({.end = StackEnd::blocked});
  return false;
}

// Nothing if the thread has to be treated as a running one.
std::optional<bool> SampledThread::sample_sleeper(Pending& pending, const Result<ProcStat>& stat,
                                                  std::optional<RecentState> recent) {
  prepare_plan();
  const auto sleeper = read_sleeper(files_, plan_, recent);
  if (sleeper) {
    tell_of(Method::proc, {});
    // The state may be that of our own stop, which is about to be answered.
    const bool ours = station_.under_way() && sleeper->snapshot.state == ThreadState::traced;
    return !ours && conclude(pending, sleeper->snapshot, sleeper->schedstat);
  }
  if (sleeper.error().gone()) {
    end();
    return false;
  }
  if (sleeper.error().code != ENOTSUP || !stat) return std::nullopt;
  warn_of_unseen_sleepers(process_);
  if (process_.all.options.stops == StopPolicy::always) return std::nullopt;
  report({.end = StackEnd::not_stopped, .state = state_of(stat->state)});
  return false;
}

Situation SampledThread::assess(const ProcStat& stat) {
  const Instant now = Clock::now();
  Situation situation{
      .policy = process_.all.options.stops,
      .attachable = station_.attachable(stat, now),
      .provable = process_.all.options.stops == StopPolicy::where_safe && station_.provable(stat),
      .perf = perf_.access(now),
      .timer_falls_short = perf_.timer_falls_short(),
      // The timer's samples from the kernel have no language frames.
      .mostly_in_kernel = load_.mostly_in_kernel() && process_.walked.runtimes.empty(),
      .stop_would_mislead = !perf_.gives_poor_stacks() && !can_run_on(stat.cpu)};
  if (perf_.misses_kernel_time()) risks_.saw_in_kernel(now);
  risks_.assess(situation, stat, process_.all.stopper.standing_tracer() != nullptr, now);
  return situation;
}

bool SampledThread::sample_running(Pending& pending, const ProcStat& stat) {
  if (station_.under_way() != nullptr) return await_late_stop(pending);
  const Situation situation = assess(stat);
  const Method method = choose_method(situation);
  tell_of(method, situation);
  pending.undecided.reset();
  if (method == Method::wait || method == Method::listen) pending.undecided = situation;
  if (needs_station(method)) return order_stop(pending, stat, situation);
  if (method == Method::timer) return sample_by_timer(pending, situation);
  if (method == Method::wait && Clock::now() - pending.since < kLongestPending) return false;
  const StackEnd end = station_.refused() ? StackEnd::refused : StackEnd::not_stopped;
  return count_only(situation, stat.io_worker() ? StackEnd::kernel_only : end);
}

bool SampledThread::order_stop(Pending& pending, const ProcStat& stat, const Situation& situation) {
  perf_.close_timer();
  prepare_plan();
  if (situation.provable) files_.keep_stack_open();
  // On the CPU of a real-time thread, the station might never get its turn.
  const int cpu = stat.realtime ? -1 : stat.cpu;
  const std::shared_ptr<Stop> stop(
      new Stop{files_, plan_, situation, cpu, process_.all.tick.stop_at});
  stop->for_registers = std::exchange(pending.wants_registers, false);
  stop->context_switches = perf_.context_switches();
  stop->listening = risks_.listening_time();
  if (situation.sensitive()) stop->children = risks_.children();
  if (stat.state == 'S' || stop->context_switches) {
    const ProcStatus status = files_.status().value_or(ProcStatus{});
    stop->preemptions = status.preemptions;
    stop->least_sleeps = status.sleeps + (status.state == 'S' ? 0 : 1);
  }
  if (station_.order(stop) || Clock::now() - pending.since <= kLongestPending) return false;
  return fall_back_on_timer(pending, StackEnd::not_stopped);
}

// A thread that waits for a CPU stops where it stood, so its ticks can wait for that.
bool SampledThread::await_late_stop(Pending& pending) {
  if (station_.loops_in_kernel(read_cpu_time())) {
    return fall_back_on_timer(pending, StackEnd::in_kernel);
  }
  const bool hopeless = !station_.awaited() && station_.under_way()->interrupted;
  if (!hopeless && Clock::now() - pending.since < kLongestPending) return false;
  return fall_back_on_timer(pending, StackEnd::not_stopped);
}

bool SampledThread::take_answer(Pending& pending, Stop& stop) {
  const StopAnswer& answer = stop.answer;
  if (answer.snapshot) {
    tell_of(answer.method, stop.situation);
    if (answer.method == Method::kernel_stack) warn_of_missing_stack(stop.situation);
    if (answer.held && stop.cpu >= 0 && !can_run_on(stop.cpu)) {
      warn_of_stops_from_afar(process_, stop.cpu);
    }
    const bool again = conclude(pending, *answer.snapshot, answer.asleep);
    // A try with two registers in between would undo what this one has taught the plan.
    if (again && stop.for_registers) pending.wants_registers = true;
    return again;
  }
  if (stop.for_registers) return true;
  const Errno error = answer.snapshot.error();
  if (error.code == ENODATA) perf_.open_context_switches();
  if (error.refused() && answer.method != Method::proc && station_.meet_refusal()) return true;
  // If the thread has ended, or taken another id in an exec, the next check tells.
  if (++pending.attempts < kMostStops) return true;
  return fall_back_on_timer(pending, StackEnd::not_stopped);
}

bool SampledThread::sample_by_timer(Pending& pending, const Situation& situation) {
  std::optional<message::Sample> sample = perf_.sample_by_timer(read_cpu_time());
  // What has just been learned may call for another method.
  if (perf_.access(Clock::now()) == PerfAccess::none ||
      perf_.timer_falls_short() != situation.timer_falls_short) {
    if (sample) pending.second_best = std::move(sample);
    return true;
  }
  if (!sample && Clock::now() - pending.since < kLongestPending) return false;
  if (sample && sample->end == StackEnd::in_kernel) warn_of_missing_stack(situation);
  if (sample && perf_.copies_too_little())
    warn_of_cut_copies(process_, perf_.lacks_locked_memory());
  report(sample.value_or(message::Sample{.end = StackEnd::not_stopped}));
  return false;
}

// For a thread that was to be stopped.
bool SampledThread::fall_back_on_timer(Pending& pending, StackEnd otherwise) {
  const std::optional<message::Sample> sample = perf_.sample_by_timer(read_cpu_time());
  const Instant now = Clock::now();
  if (perf_.access(now) != PerfAccess::none) {
    if (!sample && now - pending.since < kLongestPending) return false;
  } else if (!perf_.failure().gone()) {
    warn_of_late_stop(process_, otherwise, perf_.failure());
  }
  report(sample.value_or(message::Sample{.end = otherwise}));
  return false;
}

bool SampledThread::count_only(const Situation& situation, StackEnd end) {
  warn_of_missing_stack(situation);
  report({.end = end});
  return false;
}

void SampledThread::warn_of_missing_stack(const Situation& situation) const {
  const Errno failure = situation.perf == PerfAccess::none ? perf_.failure() : Errno{0};
  if (failure.gone()) return;
  warn_of_missing_stacks(process_, fmt::format("{} \"{}\"", tid(), name()), situation, failure);
}

void SampledThread::tell_of(Method method, const Situation& situation) {
  const unsigned bit = 1U << static_cast<unsigned>(method);
  if (!verbose_sink() || (std::exchange(told_methods_, told_methods_ | bit) & bit) != 0) return;
  verbose("thread {}: {}", tid(), method_words(method, situation));
}

// If the standing attachment keeps it still.
std::optional<Snapshot> SampledThread::read_if_halted() {
  const StandingTracer* standing_tracer = process_.all.stopper.standing_tracer();
  const auto halt = standing_tracer != nullptr ? standing_tracer->halt_of(tid()) : std::nullopt;
  if (!halt) return std::nullopt;
  prepare_plan();
  std::optional<Snapshot> snapshot = standing_tracer->snapshot_if_halted(files_, plan_);
  if (!snapshot || !halt->astray) return snapshot;
  // After a call through a bad pointer, the caller is all that there is to show.
  AddressSpace& space = process_.walked.space;
  const Address caller = return_address_on_entry(
      snapshot->registers, snapshot->memory.word_at(snapshot->registers.sp()));
  if (space.region_at(caller) == nullptr) space.refresh(tid());
  if (space.region_at(caller) == nullptr) return snapshot;
  process_.all.walk.warn(stray_jump_words(tid(), snapshot->registers.pc()));
  snapshot->registers = before_call(snapshot->registers, caller);
  return snapshot;
}

void SampledThread::prepare_plan() {
  process_.walked.space.prepare(plan_);
  process_.watch->add_wanted_ranges(plan_.also);
  process_.walked.runtimes.prepare(tid(), plan_);
}

// /proc shows no frame pointer, which generated code cannot be unwound without. A thread that a
// signal has stopped in its own code loses nothing by being attached to.
bool SampledThread::needs_all_registers(const Snapshot& snapshot,
                                        const message::Sample& sample) const {
  const SamplerContext& all = process_.all;
  if (snapshot.source != Snapshot::Source::asleep || snapshot.state != ThreadState::stopped ||
      !snapshot.has_registers() || !snapshot.call.syscall.empty() || station_.under_way() ||
      process_.frozen || all.options.stops == StopPolicy::never || !all.stopper.can_stop() ||
      all.stopper.standing_tracer() != nullptr) {
    return false;
  }
  return all.options.locals || (!is_complete(sample.end) && sample.end != StackEnd::max_depth) ||
         std::ranges::any_of(sample.stack, &message::StackEntry::guessed);
}

bool SampledThread::conclude(Pending& pending, const Snapshot& snapshot,
                             std::optional<Schedstat> asleep) {
  // The files of a thread that is exiting belong to root.
  memory_refused_ |=
      snapshot.lack == StackEnd::refused && files_.status().value_or(ProcStatus{}).has_memory;
  StackWalk walk = clues_.walk(snapshot, plan_);
  if (needs_all_registers(snapshot, walk.sample) && ++pending.attempts < kMostStops) {
    pending.wants_registers = true;
    clues_.tell_values(snapshot, walk, asleep);
    pending.second_best = std::move(walk.sample);
    return true;
  }
  const int most = snapshot.source == Snapshot::Source::asleep ? kMostReads : kMostStops;
  if (walk.lacked_memory && ++pending.attempts < most) return true;
  if (walk.doubted_code && ++pending.attempts < kMostStops) return true;
  if (asleep) load_.note(*asleep, Clock::now());
  // What blocked the read may pass while the thread sleeps on.
  if (!snapshot.has_registers() && snapshot.lack == StackEnd::blocked) asleep.reset();
  // The standing tracer may be about to hold the thread, and will then have all its registers.
  if (snapshot.state == ThreadState::traced && process_.all.stopper.standing_tracer())
    asleep.reset();
  process_.watch->saw_memory(tid(), identity_.inner_tid(), snapshot.taken, [&](AddressRange range) {
    return snapshot.memory.bytes_at(range.start, range.size());
  });
  identity_.set_runtime_name(walk.thread_name);
  clues_.tell_values(snapshot, walk, asleep);
  report(std::move(walk.sample), asleep);
  return false;
}

void SampledThread::report(message::Sample sample, std::optional<Schedstat> asleep) {
  const Instant now = Clock::now();
  const bool waiting =
      sample.state == ThreadState::sleeping || sample.state == ThreadState::uninterruptible;
  if (waiting && process_.frozen) sample.state = ThreadState::frozen;
  // Freeing a large process takes a while, and its stack is the first to go.
  if (exiting_ && (sample.end == StackEnd::in_kernel || sample.end == StackEnd::not_stopped)) {
    sample.end = StackEnd::kernel_only;
  }
  if (was_running_ || sample.state != ThreadState::running) {
    latest_call_ = sample.state == ThreadState::running ? KernelCall{} : sample.call;
  }
  was_running_ = sample.state == ThreadState::running;
  if (was_running_) last_ran_ = now;
  ++samples_;
  sample.thread = identity_.index();
  sample.tick = std::get<Pending>(state_).tick;
  state_ = Awake{};
  if (asleep) state_ = Asleep{*asleep};
  station_.abandon();
  load_.account(sample, files_, now);
  risks_.note(sample, now);
  process_.watch->saw(tid(), sample.state, sample.call, sample.system_time > Nanos{});
  process_.send(sample);
  faults_.follow(sample);
  origins_.follow(sample);
}

void SampledThread::give_up() {
  auto* pending = std::get_if<Pending>(&state_);
  if (pending == nullptr || !identity_.announced()) return;
  if (pending->undecided && !pending->second_best) warn_of_missing_stack(*pending->undecided);
  report(pending->second_best.value_or(message::Sample{.end = StackEnd::not_stopped}));
}

void SampledThread::end() {
  if (ended()) return;
  // It has been running all the while.
  if (pending() && std::get<Pending>(state_).undecided) give_up();
  const Tick& tick = process_.all.tick;
  const uint64_t first_without =
      pending() ? std::get<Pending>(state_).tick : tick.number + (tick.under_way ? 0 : 1);
  state_ = Ended{};
  process_.walked.runtimes.forget(tid());
  process_.watch->saw_end_of(tid());
  if (identity_.announced()) process_.send(message::ThreadEnded{identity_.index(), first_without});
}

}  // namespace hotstack
