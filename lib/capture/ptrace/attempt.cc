#include "capture/ptrace/attempt.h"

#include <sched.h>

#include <thread>

#include "capture/proc/sleeper.h"
#include "capture/ptrace/standing_tracer.h"
#include "capture/safety/kernel_stack.h"
#include "capture/stopped_call.h"

namespace hotstack {
namespace {

// The longest that a thread is held while its memory does not come.
constexpr Nanos kLongestHold = std::chrono::milliseconds(25);

DescriptorLookup descriptors_of(const ThreadFiles& thread, const KernelCall& call) {
  return [&thread, receives = call.syscall == "recvfrom"](int fd) {
    const ProcDir& dir = thread.process().dir();
    Descriptor found = describe_descriptor(dir, thread.tid(), fd);
    if (receives && found.may_be_unix_stream && is_listed_as_unix_stream(dir, thread.tid(), fd)) {
      found.kind = Descriptor::Kind::stream_socket;
    }
    return found;
  };
}

Repair repair_after(const Stop& stop, const StoppedThread& stopped) {
  if (stopped.syscall < 0 || !stopped.registers.get(kFirstCallArgument)) return Repair::none;
  const KernelCall call = call_of(stopped);
  const DescriptorLookup descriptors = descriptors_of(stop.thread, call);
  // The next stop would cut it again, and fallocate would then never end.
  if (stop.situation.policy == StopPolicy::always &&
      can_be_cut(call, stopped.result, descriptors)) {
    return Repair::none;
  }
  return repair_for(call, stopped.result, descriptors);
}

// A thread that a signal had stopped runs for a moment when it is let go, to stop again where it
// was.
std::optional<Schedstat> await_return_to_stop(const ThreadFiles& thread,
                                              const Registers& registers) {
  const Instant deadline = Clock::now() + Attempt::kLongestRead;
  for (Nanos nap = Attempt::kNap; Clock::now() < deadline; nap *= 2) {
    std::this_thread::sleep_for(nap);
    const auto before = thread.schedstat();
    const auto call = thread.syscall();
    if (!before || !call) break;
    if (call->running) continue;
    const bool same = call->pc == registers.pc() && call->sp == registers.sp();
    if (same && thread.schedstat().value_or({}) == *before) return *before;
    break;
  }
  return std::nullopt;
}

}  // namespace

bool Attempt::make() {
  Situation situation = stop_->situation;
  if (situation.provable) preempted_ = stop_->thread.schedstat().value_or({});
  // Look again at the last moment: from here, the thread cannot fall asleep before the interrupt.
  const auto stat = stop_->thread.stat();
  if (!stat) return true;
  if (stop_->for_registers && stat->state == 'T') return stop_thread(*stat);

  answer_.method = choose_method(situation);
  if (stat->state != 'R' && answer_.method != Method::listen && read_if_asleep()) {
    answer_.cost = std::min<Nanos>(Clock::now() - woke_, std::chrono::microseconds(50));
    return true;
  }
  if (answer_.method == Method::preempt) {
    const std::optional<Position> position = locate(*stat);
    situation.position = position.value_or(Position::unknown);
    answer_.method = position ? choose_method(situation) : Method::count_only;
  }
  if (answer_.method == Method::stop) return stop_thread(*stat);
  if (answer_.method == Method::listen) return listen(*stat);
  if (answer_.method == Method::context_switch) read_context_switch();
  if (answer_.method == Method::kernel_stack) answer_.snapshot = kernel_side();
  answer_.cost = Clock::now() - woke_;
  return true;
}

// True if that settles the request.
bool Attempt::read_if_asleep() {
  const auto sleeper = std::make_shared<Result<Sleeper>>(Errno{0});
  const auto read = [stop = stop_, sleeper] { *sleeper = read_sleeper(stop->thread, stop->plan); };
  if (!reader_.run(read, kLongestRead)) {
    stop_->thread.process().avoid_paging();
  } else if (*sleeper) {
    answer_.snapshot = std::move((*sleeper)->snapshot);
    if (answer_.snapshot->state == ThreadState::sleeping && ran_at_tick()) {
      answer_.snapshot->state = ThreadState::running;
      answer_.snapshot->call.arguments = {};
    } else {
      answer_.asleep = (*sleeper)->schedstat;
    }
  } else if (sleeper->error().code == ENOTSUP && stop_->situation.policy == StopPolicy::always) {
    return false;
  } else {
    answer_.snapshot = sleeper->error();
  }
  answer_.method = Method::proc;
  return true;
}

// Nothing if the thread is not waiting for this CPU.
std::optional<Position> Attempt::locate(const ProcStat& stat) {
  if (stat.cpu != sched_getcpu()) return std::nullopt;
  auto functions = stop_->thread.kernel_stack();
  if (!functions) return std::nullopt;
  const Position position = position_of(*functions);
  // A thread that has yet to run for the first time has no telling stack either.
  if (position == Position::unknown && (preempted_->timeslices == 0 || !has_not_run())) {
    return std::nullopt;
  }
  if (position != Position::user_code)
    kernel_functions_ = without_preemption(std::move(*functions));
  return position;
}

// Another CPU may take the thread over at any time, or the station may be preempted in turn.
bool Attempt::has_not_run() const {
  const auto now = stop_->thread.schedstat();
  return now && preempted_ && now->timeslices == preempted_->timeslices;
}

// A thread that is on its way to sleep inside a call is not preempted: it leaves the CPU by itself.
bool Attempt::ran_at_tick() const {
  constexpr Nanos kLongestWay = std::chrono::microseconds(50);
  const auto latest = stop_->context_switches ? stop_->context_switches->newest() : std::nullopt;
  return latest && sched_getcpu() == stop_->cpu && latest->taken > stop_->at &&
         latest->taken <= std::min(woke_, stop_->at + kLongestWay);
}

// A station needs tens of microseconds to get going, and a sleeper that is woken meanwhile queues
// behind it. Counted as running, a busy server's short sleeps would seem to be work in poll. One
// that was indeed running has been preempted by the station, or is on another CPU.
bool Attempt::was_only_woken() const {
  // A later attempt had to wait for the CPU, and that counts as running.
  constexpr Nanos kMoment = std::chrono::microseconds(500);
  if (!stop_->preemptions || woke_ - stop_->at > kMoment || sched_getcpu() != stop_->cpu) {
    return false;
  }
  const auto status = stop_->thread.status();
  // A stop counts as a sleep.
  const uint64_t own_sleeps = stop_->interrupted ? 1 : 0;
  if (!status || status->preemptions != stop_->preemptions ||
      status->sleeps < stop_->least_sleeps + own_sleeps) {
    return false;
  }
  const auto stat = stop_->thread.stat();
  return stat && stat->cpu == stop_->cpu && !ran_at_tick();
}

// False if the memory did not come in time.
bool Attempt::copy_stack(Snapshot& snapshot) {
  const auto copy = std::make_shared<Snapshot>(std::move(snapshot));
  if (!reader_.run([stop = stop_, copy] { copy_memory(stop->thread, stop->plan, *copy); },
                   kLongestHold)) {
    stop_->thread.process().avoid_paging();
    return false;
  }
  snapshot = std::move(*copy);
  return true;
}

Snapshot Attempt::kernel_side() const {
  return {.taken = woke_,
          .lack = kernel_functions_.empty() ? StackEnd::not_stopped : StackEnd::in_kernel,
          .call = {.syscall = std::string(syscall_among(kernel_functions_))},
          .kernel_functions = kernel_functions_};
}

void Attempt::read_context_switch() {
  const auto& switches = stop_->context_switches;
  const std::optional<Snapshot> latest = switches ? switches->newest() : std::nullopt;
  if (!latest || switches->ended()) {
    answer_.snapshot = Errno{ENODATA};
    return;
  }
  Snapshot snapshot = kernel_side();
  snapshot.registers =
      snapshot.call.syscall.empty() ? latest->registers : inside_call(latest->registers);
  snapshot.lack = latest->lack;
  if (snapshot.has_registers() && !copy_stack(snapshot)) return;
  if (!kernel_functions_.empty() && was_only_woken()) {
    snapshot.state = ThreadState::sleeping;
    snapshot.call.arguments = arguments_of(snapshot.registers);
  }
  if (has_not_run()) answer_.snapshot = std::move(snapshot);
}

// Only a tracer learns of the signals that a process ignores. While the thread is not stopped they
// go to it, and not to another thread.
bool Attempt::listen(const ProcStat& stat) {
  Tracee tracee(precautions(stat));
  const Result<bool> came =
      tracee.listen(stop_->thread.tid(), stat.ignored_signals, stop_->listening);
  if (!came) {
    answer_.snapshot = came.error();
    return tracee.release();
  }
  answer_.ignored_signals = *came ? IgnoredSignals::some_came : IgnoredSignals::none_came;
  if (const auto stopped = *came ? tracee.await_stop() : Errno{0}) finish_call(tracee, *stopped);
  return tracee.release();
}

Precautions Attempt::precautions(const ProcStat& stat) const {
  const bool proven = stop_->situation.provable && answer_.method == Method::stop;
  // A thread that had been asleep would start its timeout again at every tick, and never wake.
  const bool was_running = stat.state == 'R' || answer_.method == Method::listen;
  return {[this, proven] { return !proven || has_not_run(); },
          [this, was_running](const StoppedThread& stopped) {
            return was_running && repair_after(*stop_, stopped) == Repair::restart;
          }};
}

bool Attempt::stop_thread(const ProcStat& stat) {
  if (stop_->children && children_near(stop_->thread) != *stop_->children) return true;
  if (stop_->standing_tracer != nullptr) {
    StandingTracee standing(*stop_->standing_tracer, stop_->thread.tid(), precautions(stat));
    if (standing) return stop_and_copy(standing, stat);
  }
  Tracee tracee(precautions(stat));
  const bool detached = stop_and_copy(tracee, stat);
  if (stat.state == 'T' && answer_.snapshot && answer_.snapshot->state == ThreadState::stopped) {
    answer_.held.reset();
    answer_.asleep = await_return_to_stop(stop_->thread, answer_.snapshot->registers);
  }
  return detached;
}

template <class Attachment>
bool Attempt::stop_and_copy(Attachment& tracee, const ProcStat& stat) {
  const Instant attached = Clock::now();
  const Errno error = tracee.interrupt(stop_->thread.tid());
  stop_->interrupted = error.code == 0;
  const Instant asked = Clock::now();
  const Result<StoppedThread> stopped = error.code == 0 ? tracee.await_stop() : error;
  if (!stopped) {
    answer_.snapshot = stopped.error();
    return tracee.release();
  }
  stop_->arrived = true;
  const Instant taken = Clock::now();
  Snapshot snapshot{.taken = taken,
                    .registers = stopped->registers,
                    .state = tracee.in_group_stop() ? ThreadState::stopped : state_of(stat.state),
                    .call = call_of(*stopped),
                    .kernel_functions = kernel_functions_};
  const bool running = snapshot.state == ThreadState::running;
  if (running && !snapshot.call.syscall.empty() && was_only_woken()) {
    snapshot.state = ThreadState::sleeping;
  } else {
    snapshot.call.arguments = {};
  }
  if (copy_stack(snapshot)) answer_.snapshot = std::move(snapshot);

  const Instant copied = Clock::now();
  if constexpr (std::is_same_v<Attachment, Tracee>) {
    if (tracee.signal() != 0 && tracee.signal() < 32 &&
        (stat.ignored_signals >> (tracee.signal() - 1) & 1) != 0) {
      answer_.ignored_signals = IgnoredSignals::some_came;
    }
    // A signal or job control would have cut the call without us too.
    const bool ours = tracee.signal() == 0 || answer_.ignored_signals == IgnoredSignals::some_came;
    if (running && ours) finish_call(tracee, *stopped);
  } else if (running) {
    finish_call(tracee, *stopped);
  }
  const Instant finished = Clock::now();
  const bool detached = tracee.release();
  answer_.held = (copied - taken) + (Clock::now() - finished);
  answer_.attached = Clock::now() - attached;
  answer_.cost = *answer_.held + std::min<Nanos>(asked - woke_, std::chrono::microseconds(100));
  return detached;
}

// The last resort, for a stop that was misjudged.
template <class Attachment>
void Attempt::finish_call(Attachment& tracee, const StoppedThread& stopped) {
  if (stopped.syscall < 0 || stop_->situation.policy == StopPolicy::always) return;
  const ThreadFiles& thread = stop_->thread;
  const KernelCall call = call_of(stopped);
  const int64_t result = stopped.result;
  answer_.met_cuttable_call = can_be_cut(call, result, descriptors_of(thread, call));
  if (!answer_.met_cuttable_call) return;
  if (may_be_short_for_good(call, result, descriptors_of(thread, call))) ++board_.calls_cut;
  if (repair_after(*stop_, stopped) != Repair::resume) return;
  const auto rest = rest_of(call, result, [&](AddressRange range) {
    return thread.process().read_bytes(thread.tid(), range);
  });
  if (!rest) ++board_.calls_cut;
  if (!rest || rest->empty()) return;
  ++board_.calls_resuming;
  const bool whole = board_.closes.load() == Instant::max() &&
                     tracee.resume_call({thread.tid(), stopped, *rest}, board_.closes);
  if (!whole) ++board_.calls_cut;
  --board_.calls_resuming;
}

}  // namespace hotstack
