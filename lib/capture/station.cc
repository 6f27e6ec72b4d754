#include "capture/station.h"

#include <sched.h>

#include <thread>

#include "capture/sentry.h"
#include "capture/sleeper.h"
#include "capture/tracee.h"
#include "os/scheduling.h"
#include "os/syscall_name.h"

namespace hotstack {
namespace {

// The longest that a thread stays stopped while its memory does not come.
constexpr Nanos kLongestHold = std::chrono::milliseconds(25);
// Long enough for the target to be back in its own code.
constexpr Nanos kNap = std::chrono::microseconds(60);
// For errands during which nothing is held.
constexpr Nanos kLongestErrand = std::chrono::milliseconds(100);

// A station needs tens of microseconds to get going, and a sleeper that is woken meanwhile queues
// behind it. Counted as running, a busy server's short sleeps would seem to be work in poll. One
// that was indeed running has been preempted by the station, or is on another CPU.
bool was_only_woken(const Stop& stop, Instant stopped) {
  // A later stop had to wait for the CPU, and that counts as running.
  constexpr Nanos kMoment = std::chrono::microseconds(500);
  if (!stop.preemptions || stopped - stop.at > kMoment || sched_getcpu() != stop.cpu) return false;
  const auto status = stop.thread.status();
  if (!status || status->preemptions != stop.preemptions) return false;
  const auto stat = stop.thread.stat();
  return stat && stat->cpu == stop.cpu;
}

// A thread that a signal had stopped runs for a moment when it is let go, to stop again where it
// was.
std::optional<Schedstat> await_return_to_stop(const ThreadFiles& thread,
                                              const Registers& registers) {
  const Instant deadline = Clock::now() + kLongestErrand;
  for (Nanos nap = kNap; Clock::now() < deadline; nap *= 2) {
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

// It may outlast the holder's patience, so `work` owns all that it uses.
struct Station::Errand {
  std::function<void()> work;
  Semaphore done;
};

Station::Station(const std::atomic<Instant>& next_beat)
    : next_beat_(next_beat), reader_([this] { read(); }) {
  reader_started_.wait();
}

void Station::begin(std::shared_ptr<Stop> stop) {
  cpu_ = stop->cpu;
  const Instant at = stop->at;
  stop_ = std::move(stop);
  if (!has_holder_) {
    std::thread([this] { hold(); }).detach();
    has_holder_ = true;
  }
  holding_ = true;
  if (!armed_for(at)) wake_holder_.post();
}

// Returns whether it was the timer that found the work.
bool Station::await_work(int idle_beats) {
  for (int beats = 0;; ++beats) {
    const Instant beat = next_beat_;
    bool by_timer = false;
    if (beats < idle_beats && beat > Clock::now()) {
      armed_for_ = beat;
      by_timer = !wake_holder_.wait_until(beat);
      armed_for_ = Instant::min();
    } else {
      wake_holder_.wait();
    }
    if (holding_) return by_timer;
  }
}

void Station::hold() {
  run_ahead_of_others();
  // A thread that is let go often moves to an idle CPU, and comes back after its next stop.
  constexpr int kMostIdleBeats = 6;
  int cpu = -1;
  for (bool detached = true, booked = false; detached;) {
    const bool by_timer = await_work(booked ? 1 : kMostIdleBeats);
    const std::shared_ptr<Stop> stop = std::move(stop_);
    booked = stop->booked;
    const bool moving = std::exchange(cpu, stop->cpu) != stop->cpu;
    if (moving) run_on(cpu);
    const auto move_reader = [this, cpu] { run_on(reader_cpu_ = cpu); };
    if (reader_cpu_ == cpu || send_reader(move_reader, kLongestErrand)) {
      if (moving || !by_timer || Clock::now() < stop->at) {
        std::this_thread::sleep_until(std::max(stop->at, Clock::now() + kNap));
      }
      detached = make(stop);
    } else {
      stop->snapshot = Errno{EINTR};
    }
    if (!detached) has_holder_ = false;
    holding_ = false;
    stop->done = true;
  }
}

void Station::read() {
  run_ahead_of_others();
  reader_cpu_ = -1;
  reading_ = false;
  reader_started_.post();
  for (;;) {
    wake_reader_.wait();
    const std::shared_ptr<Errand> errand = std::move(errand_);
    errand->work();
    reading_ = false;
    errand->done.post();
  }
}

bool Station::send_reader(std::function<void()> work, Nanos patience) {
  const auto errand = errand_ = std::make_shared<Errand>();
  errand->work = std::move(work);
  reading_ = true;
  wake_reader_.post();
  return errand->done.wait_until(Clock::now() + patience);
}

// True if that settles the stop.
bool Station::read_if_asleep(const std::shared_ptr<Stop>& stop) {
  const auto call = stop->thread.syscall();
  if (call ? call->running : call.error().code == ENOTSUP) return false;
  const auto sleeper = std::make_shared<Result<Sleeper>>(Errno{0});
  if (!send_reader([stop, sleeper] { *sleeper = read_sleeper(stop->thread, stop->plan); },
                   kLongestErrand)) {
    stop->thread.process().avoid_paging();
    stop->snapshot = Errno{EINTR};
  } else if (*sleeper) {
    stop->snapshot = std::move((*sleeper)->snapshot);
    stop->asleep = (*sleeper)->schedstat;
  } else if (sleeper->error().code == ENOTSUP) {
    return false;
  } else {
    stop->snapshot = sleeper->error();
  }
  return true;
}

// False if the holder has to exit to get rid of its tracee.
bool Station::make(const std::shared_ptr<Stop>& stop) {
  const Instant woke = Clock::now();
  if (stop->unless_parent && stop->thread.has_children()) {
    stop->snapshot = Errno{EINTR};
    return true;
  }

  // Look again at the last moment: from here, the thread cannot fall asleep before the interrupt.
  const bool stopped = stop->for_registers && stop->thread.stat().value_or({}).state == 'T';
  if (!stopped && read_if_asleep(stop)) {
    stop->cost = std::min<Nanos>(Clock::now() - woke, std::chrono::microseconds(50));
    return true;
  }

  if (stop->sentry != nullptr) {
    StandingTracee standing(*stop->sentry, stop->thread.tid());
    if (standing) return stop_and_copy(standing, stop, woke);
  }
  Tracee tracee;
  const bool detached = stop_and_copy(tracee, stop, woke);
  if (stopped && stop->snapshot && stop->snapshot->state == ThreadState::stopped) {
    stop->held.reset();
    stop->asleep = await_return_to_stop(stop->thread, stop->snapshot->registers);
  }
  return detached;
}

template <class Attachment>
bool Station::stop_and_copy(Attachment& tracee, const std::shared_ptr<Stop>& stop, Instant woke) {
  if (const Errno error = tracee.interrupt(stop->thread.tid()); error.code != 0) {
    stop->snapshot = error;
    return tracee.release();
  }
  stop->interrupted = true;
  const Instant asked = Clock::now();
  const auto registers = tracee.await_stop();
  if (!registers) {
    stop->snapshot = registers.error();
    return tracee.release();
  }
  const Instant stopped = Clock::now();
  // A thread that had been asleep would start its timeout again at every tick, and never wake.
  if (stop->state == ThreadState::running) tracee.hide_interruption(*registers);
  const auto snapshot = std::make_shared<Snapshot>();
  snapshot->registers = registers_of(*registers);
  const bool copied = send_reader(
      [stop, snapshot] { copy_memory(stop->thread, stop->plan, *snapshot); }, kLongestHold);
  const bool slept = syscall_of(*registers) >= 0 && was_only_woken(*stop, stopped);
  const bool detached = tracee.release();
  stop->held = Clock::now() - stopped;
  stop->cost = *stop->held + std::min<Nanos>(asked - woke, std::chrono::microseconds(100));

  if (copied) {
    snapshot->taken = stopped;
    snapshot->state = slept ? ThreadState::sleeping : stop->state;
    if (tracee.in_group_stop()) snapshot->state = ThreadState::stopped;
    if (slept) snapshot->call.arguments = arguments_of(*registers);
    snapshot->call.syscall = syscall_name(syscall_of(*registers));
    stop->snapshot = std::move(*snapshot);
  } else {
    stop->thread.process().avoid_paging();
    stop->snapshot = Errno{EINTR};
  }
  return detached;
}

}  // namespace hotstack
