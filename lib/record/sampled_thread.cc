#include "record/sampled_thread.h"

#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>

#include "capture/sentry.h"
#include "os/seccomp.h"
#include "profile/profile.h"
#include "record/stack_walk.h"

namespace hotstack {
namespace {

constexpr Nanos kQuietAfter = std::chrono::seconds(1);
constexpr Nanos kLookInterval = std::chrono::milliseconds(20);
constexpr Nanos kLongestDebt = std::chrono::seconds(1);
constexpr Nanos kRefusalTime = std::chrono::seconds(1);
// An interrupted thread that uses this much CPU and does not stop is looping in the kernel.
constexpr Nanos kKernelLoop = std::chrono::milliseconds(5);
// A stop that a stall made long says nothing about what the next will cost.
constexpr Nanos kLargestCharge = std::chrono::milliseconds(3);
// A young thread's process may be about to exec or to end, and then nothing could be unwound.
constexpr uint64_t kYoung = 16;
constexpr int kMostStops = 12;
constexpr int kMostReads = 64;
constexpr int kMostRefusals = 3;
constexpr int kMostUnexplainedRefusals = 16;

}  // namespace

SampledThread::SampledThread(ProcessSampling& process, pid_t tid)
    : process_(process), files_(process.access, tid), perf_(process, tid), faults_(process, tid) {}

bool SampledThread::visit() {
  const uint64_t tick = process_.all.tick;
  if (ended_ || std::exchange(visited_, tick) == tick) return false;
  const Instant now = Clock::now();
  if (!owed_) {
    const auto schedstat = files_.schedstat();
    if (!schedstat && schedstat.error().gone()) {
      end();
      return true;
    }
    if (Sentry* sentry = process_.all.stopper.sentry(); sentry != nullptr) {
      if (std::exchange(sentry_epoch_, sentry->epoch()) != sentry->epoch()) sentry->attach(tid());
    }
    if (schedstat && asleep_ == *schedstat) {
      if (!quiet_ && now - last_ran_ >= kQuietAfter) {
        quiet_ = true;
        // A new thread is often named by its creator, when it may already be asleep.
        if (std::exchange(new_, false)) {
          if (const auto stat = files_.stat()) announce(stat->name);
        }
        files_.let_rest();
        faults_.close();
        perf_.close();
      }
      // It may have run between the last visit and the sample that came after it.
      return std::exchange(left_owing_, false);
    }
    if (schedstat) {
      load_.note(*schedstat, now);
      just_read_ = *schedstat;
    }
    perf_.drain(load_.cpu_time());
    // A thread that is found asleep at the start counts as having slept for long.
    if (!index_) new_ = tick > 0 || !process_.all.options.command.empty();
    if (new_) last_ran_ = now;
    if (index_) {
      last_ran_ = now;
      files_.keep_open();
    }
    quiet_ = false;
    asleep_.reset();
    owed_ = tick;
    owed_since_ = now;
    attempts_ = refusals_ = 0;
    // After a pause, a booked stop is of another time.
    if (std::exchange(booked_, false) && stop_->at == process_.all.stop_at && now < next_look_) {
      stop_is_late_ = false;
      look();
    }
  }
  pursue();
  left_owing_ = owed();
  return true;
}

Nanos SampledThread::read_cpu_time() {
  const auto schedstat = files_.schedstat();
  return schedstat ? schedstat->cpu_time : cpu_time();
}

void SampledThread::forget() {
  asleep_.reset();
  quiet_ = false;
}

void SampledThread::pursue() {
  while (owed_ && step()) {
  }
  if (owed_ && (!stop_ || attempts_ + refusals_ > 0 || samples_ < kYoung)) {
    process_.all.hurry = true;
  }
}

// Only a thread that has had a CPU to itself can be expected on the same one at the next tick.
// One that takes short sleeps needs a later look, to tell its being woken from its running.
bool SampledThread::book_stop(Instant at, Release release) {
  if (ended_ || owed_ || stop_ || asleep_ || unseen_ || !load_.has_own_cpu() ||
      load_.mostly_in_kernel() || samples_ < kYoung) {
    return false;
  }
  if (release == Release::unattended) look();
  const Instant now = Clock::now();
  if (!stat_ || stat_->state == 'S' || !may_stop(*stat_, now) || parenthood_.remembered(now)) {
    return false;
  }
  stop_is_late_ = true;
  return booked_ = order_stop(*stat_, at);
}

void SampledThread::look() {
  stat_ = files_.stat();
  if (!stat_ || stat_->dead()) return;
  load_.note(*stat_);
  announce(stat_->name);
}

bool SampledThread::may_stop(const ProcStat& stat, Instant now) const {
  return !stat.io_worker() && process_.all.options.stops != StopPolicy::never && now >= no_stop_until_;
}

bool SampledThread::step() {
  const std::optional<Schedstat> just_read = std::exchange(just_read_, std::nullopt);
  Sampling& all = process_.all;
  if (stop_ && stop_->done) {
    const std::shared_ptr<Stop> stop = std::move(stop_);
    all.ticker.charge(stop->cpu, std::min(stop->cost, kLargestCharge));
    if (stop->held) all.outbox.send(message::Stopped{*stop->held});
    if (!stop_is_late_ || stop->for_registers) return take_answer(*stop);
  }
  const Instant now = Clock::now();
  if (stop_ && !stop_is_late_) {
    // Our own attach makes a stopped thread runnable for a moment, so a look at it would mislead.
    if (stop_->for_registers) {
      if (now - owed_since_ >= kLongestDebt) give_up();
      return false;
    }
    if (now < next_look_) return false;
    next_look_ = now + kLookInterval;
  }

  look();
  const Result<ProcStat>& stat = stat_;
  if (stat ? stat->dead() : stat.error().gone()) {
    end();
    return false;
  }
  if (!index_) announce(files_.status().value_or(ProcStatus{}).name);

  if (const auto snapshot = read_if_halted()) return conclude(*snapshot, std::nullopt);
  if (wants_registers_ && stat) return begin_stop(*stat);

  const bool stoppable = stat && may_stop(*stat, now) &&
                         !((stat->state == 'R' || load_.busy()) && spared_for_children(*stat, now));
  bool running = stat && stat->state == 'R';
  // On a crowded machine the first answer may never come, and a busy process would look idle.
  if (running && samples_ == 0) {
    all.outbox.send(
        message::Sample{.thread = *index_, .tick = *owed_, .end = StackEnd::not_stopped});
  }
  // For a busy thread, the station alone decides: two looks would each bias the result.
  if (!running && (stop_ || !stoppable || !load_.busy())) {
    std::optional<Glimpse> glimpse;
    if (just_read && stat) glimpse = {*just_read, stat->state};
    const bool again = try_asleep(glimpse, running);
    if (!owed_ || again || (!running && stop_)) return again;
  }
  if (!stat) return try_again(StackEnd::blocked);
  if (stop_) return await_late_stop();
  if (!running && !stoppable) {
    report({.end = StackEnd::not_stopped, .state = state_of(stat->state)});
    return false;
  }
  if (!stoppable) return try_perf(stat->io_worker() ? StackEnd::kernel_only : why_no_stop_);
  if (running && stat->state != 'R' && spared_for_children(*stat, now)) {
    return try_perf(StackEnd::not_stopped);
  }
  // A stop would show no kernel frames, and could cut a large read or write short.
  if (running && load_.mostly_in_kernel() && all.perf_sees_kernel &&
      perf_.open(cpu_time()).code == 0 && all.perf_sees_kernel) {
    return try_perf(StackEnd::in_kernel);
  }
  if (running) perf_.close();
  return begin_stop(*stat);
}

bool SampledThread::spared_for_children(const ProcStat& stat, Instant now) {
  return !stop_ && minds_sigchld(stat, process_) && parenthood_.check(files_, now) &&
         perf_.open(cpu_time()).code == 0;
}

std::optional<Snapshot> SampledThread::read_if_halted() {
  const Sentry* sentry = process_.all.stopper.sentry();
  const auto halt = sentry != nullptr ? sentry->halt_of(tid()) : std::nullopt;
  if (!halt) return std::nullopt;
  prepare_plan();
  std::optional<Snapshot> snapshot = sentry->snapshot_if_halted(files_, plan_);
  if (!snapshot || !halt->astray) return snapshot;
  // After a call through a bad pointer, the caller is all that there is to show.
  const Address caller{snapshot->memory.word_at(snapshot->registers.sp()).value_or(0)};
  if (process_.space.region_at(caller) == nullptr) process_.space.refresh(tid());
  if (process_.space.region_at(caller) == nullptr) return snapshot;
  process_.all.warn(stray_jump_words(tid(), snapshot->registers.pc()));
  snapshot->registers = before_call(snapshot->registers, caller);
  return snapshot;
}

void SampledThread::prepare_plan() {
  process_.space.prepare(plan_);
  process_.watch->add_wanted_ranges(plan_.also);
  process_.runtimes.prepare(tid(), plan_);
}

// Leaves the sample owed, and `running` false, if /proc cannot show this thread.
bool SampledThread::try_asleep(std::optional<Glimpse> glimpse, bool& running) {
  prepare_plan();
  const auto sleeper = read_sleeper(files_, plan_, glimpse);
  if (sleeper) {
    // The state may be that of our own stop, which is about to be answered.
    if (stop_ && sleeper->snapshot.state == ThreadState::traced) return false;
    return conclude(sleeper->snapshot, sleeper->schedstat);
  }
  if (sleeper.error().gone()) end();
  unseen_ = sleeper.error().code == ENOTSUP;
  running = !unseen_;
  if (unseen_ && process_.all.options.stops != StopPolicy::never) {
    process_.all.warn(std::string(kSleepersStoppedWarning));
  }
  return false;
}

bool SampledThread::order_stop(const ProcStat& stat, Instant at) {
  prepare_plan();
  // On the CPU of a real-time thread, the station might never get its turn.
  std::shared_ptr<Stop> stop(new Stop{files_, plan_, stat.realtime ? -1 : stat.cpu, at,
                                      unseen_ ? state_of(stat.state) : ThreadState::running});
  stop->for_registers = std::exchange(wants_registers_, false);
  stop->booked = !owed_;
  stop->unless_parent = stop->booked && minds_sigchld(stat, process_);
  if (stat.state == 'S' && !unseen_) {
    stop->preemptions = files_.status().value_or(ProcStatus{}).preemptions;
  }
  if (!process_.all.stopper.begin(stop)) return false;
  stop_ = std::move(stop);
  next_look_ = std::max(Clock::now(), at) + kLookInterval;
  cpu_when_interrupted_.reset();
  return true;
}

bool SampledThread::begin_stop(const ProcStat& stat) {
  if (order_stop(stat, process_.all.stop_at)) {
    stop_is_late_ = false;
  } else if (Clock::now() - owed_since_ > kLongestDebt) {
    return try_perf(StackEnd::not_stopped);
  }
  return false;
}

bool SampledThread::take_answer(Stop& stop) {
  if (stop.snapshot) {
    const bool again = conclude(*stop.snapshot, stop.asleep);
    // A try with two registers in between would undo what this one has taught the plan.
    if (again && stop.for_registers) wants_registers_ = true;
    return again;
  }
  if (stop.for_registers) return true;
  if (stop.snapshot.error().refused()) return meet_refusal();
  // If the thread has ended, or taken another id in an exec, the next look tells.
  return try_again(StackEnd::not_stopped);
}

// A thread that waits for a CPU stops where it stood, so its ticks can wait for that.
bool SampledThread::await_late_stop() {
  const Nanos used = read_cpu_time();
  if (stop_->interrupted && !cpu_when_interrupted_) cpu_when_interrupted_ = used;
  if (used - cpu_when_interrupted_.value_or(used) >= kKernelLoop) {
    return try_perf(StackEnd::in_kernel);
  }
  if (!stop_is_late_ && Clock::now() - owed_since_ < kLongestDebt) return false;
  return try_perf(StackEnd::not_stopped);
}

bool SampledThread::try_perf(StackEnd otherwise) {
  const Nanos used = read_cpu_time();
  const Errno error = perf_.open(used);
  std::optional<message::Sample> sample;
  if (error.code == 0) {
    sample = perf_.sample(used);
    if (!sample && Clock::now() - owed_since_ < kLongestDebt) return false;
  } else if (!error.gone()) {
    process_.all.warn(fmt::format(
        "threads that {} are counted without a stack: {}",
        otherwise == StackEnd::not_stopped || otherwise == StackEnd::refused ? "are running"
                                                                             : "run in the kernel",
        explain_perf_failure(error)));
  }
  report(sample.value_or(message::Sample{.end = otherwise}));
  return false;
}

// ptrace says EPERM for a thread that is exiting, for one that has a tracer, and for lack of
// rights.
bool SampledThread::meet_refusal() {
  const auto status = files_.status();
  if (!status || status->dead()) return true;
  const auto tracer = ProcDir::open(status->tracer);
  const ProcStatus holder = tracer ? tracer->status().value_or({}) : ProcStatus{};
  // After an exec, our own stop of the thread under its former id may still be under way.
  if (holder.process == getpid()) return try_again(StackEnd::not_stopped);
  // A main thread that an exec has ended refuses too, and its id is then a live thread's.
  const bool explained = status->tracer != 0 || process_.refused || filtered_calls().ptrace;
  if (++refusals_ < (explained ? kMostRefusals : kMostUnexplainedRefusals)) return true;
  no_stop_until_ = Clock::now() + kRefusalTime;
  why_no_stop_ = status->tracer != 0 ? StackEnd::not_stopped : StackEnd::refused;
  if (status->tracer == 0) {
    process_.refused = true;
  } else if (holder.process != 0) {
    process_.all.warn(
        fmt::format("{} (pid {}) traces process {}, so its running threads are sampled as with "
                    "--no-stop; to end that, detach it or run: kill {}",
                    holder.name, holder.process, process_.access->pid(), holder.process));
  }
  return true;
}

bool SampledThread::try_again(StackEnd otherwise) {
  if (++attempts_ < kMostStops && otherwise != StackEnd::blocked) return true;
  report({.end = otherwise});
  return false;
}

// /proc shows no frame pointer, which generated code cannot be unwound without. A thread that a
// signal has stopped in its own code loses nothing by being attached to.
bool SampledThread::needs_all_registers(const Snapshot& snapshot,
                                        const message::Sample& sample) const {
  const Sampling& all = process_.all;
  if (snapshot.source != Snapshot::Source::asleep || snapshot.state != ThreadState::stopped ||
      !snapshot.has_registers() || !snapshot.call.syscall.empty() || stop_ || process_.frozen ||
      all.options.stops == StopPolicy::never || all.stopper.sentry() != nullptr) {
    return false;
  }
  return (!is_complete(sample.end) && sample.end != StackEnd::max_depth) ||
         std::ranges::any_of(sample.stack, &message::Visit::guessed);
}

bool SampledThread::conclude(const Snapshot& snapshot, std::optional<Schedstat> asleep) {
  // The files of a thread that is exiting belong to root.
  if (snapshot.lack == StackEnd::refused && files_.status().value_or(ProcStatus{}).has_memory) {
    process_.refused = true;
  }
  StackWalk walk = walk_stack(snapshot, tid(), process_, plan_);
  wants_registers_ = needs_all_registers(snapshot, walk.sample) && ++attempts_ < kMostStops;
  if (wants_registers_) {
    second_best_ = std::move(walk.sample);
    return true;
  }
  const int most = snapshot.source == Snapshot::Source::asleep ? kMostReads : kMostStops;
  if (walk.lacked_memory && ++attempts_ < most) return true;
  if (walk.doubted_code && ++attempts_ < kMostStops) return true;
  if (asleep) load_.note(*asleep, Clock::now());
  // What blocked the read may pass while the thread sleeps on.
  if (snapshot.has_registers() || snapshot.lack != StackEnd::blocked) asleep_ = asleep;
  // The sentry may be about to hold the thread, and will then have all its registers.
  if (snapshot.state == ThreadState::traced && process_.all.stopper.sentry() != nullptr)
    asleep_.reset();
  process_.watch->saw_memory(tid(), inner_tid_, snapshot.taken, [&](AddressRange range) {
    return snapshot.memory.bytes_at(range.start, range.size());
  });
  if (!walk.thread_name.empty() && walk.thread_name != runtime_name_) {
    runtime_name_ = walk.thread_name;
    send_identity();
  }
  report(std::move(walk.sample));
  return false;
}

void SampledThread::report(message::Sample sample) {
  const bool waiting =
      sample.state == ThreadState::sleeping || sample.state == ThreadState::uninterruptible;
  if (waiting && process_.frozen) sample.state = ThreadState::frozen;
  if (sample.state == ThreadState::running) {
    ++process_.all.running_threads;
    last_ran_ = Clock::now();
  }
  ++samples_;
  wants_registers_ = false;
  second_best_.reset();
  sample.thread = *index_;
  sample.tick = *std::exchange(owed_, std::nullopt);
  load_.account(sample);
  process_.watch->saw(tid(), sample.state, sample.call);
  process_.all.outbox.send(sample);
  stop_is_late_ = true;
  faults_.follow(sample);
}

void SampledThread::announce(const std::string& name) {
  if (index_ && name == name_) return;
  name_ = name;
  runtime_name_.clear();
  if (!index_) {
    if (process_.in_pid_namespace) inner_tid_ = files_.status().value_or(ProcStatus{}).inner_id();
    index_ = process_.all.threads_announced++;
  }
  send_identity();
}

void SampledThread::send_identity() {
  process_.all.outbox.send(message::ThreadSeen{*index_, process_.index, tid(), inner_tid_,
                                               runtime_name_.empty() ? name_ : runtime_name_});
}

void SampledThread::give_up() {
  if (owed_ && index_) report(second_best_.value_or(message::Sample{.end = StackEnd::not_stopped}));
}

void SampledThread::end() {
  if (std::exchange(ended_, true)) return;
  process_.runtimes.forget(tid());
  const uint64_t next = process_.all.tick + (process_.all.in_tick ? 0 : 1);
  const uint64_t tick = std::exchange(owed_, std::nullopt).value_or(next);
  if (index_) process_.all.outbox.send(message::ThreadEnded{*index_, tick});
}

}  // namespace hotstack
