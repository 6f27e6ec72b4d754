// What other threads ask of the standing tracer. standing_tracer.cc has its own thread's loop.
#include <sched.h>

#include <algorithm>
#include <thread>

#include "capture/ptrace/standing_tracer.h"
#include "capture/stopped_call.h"

namespace hotstack {
namespace {

// After an overflow the stack pointer is below the stack, and a copy from there gets nothing.
std::optional<AddressRange> stack_above_guard(const ThreadFiles& thread, const CopyPlan& plan,
                                              const Snapshot& snapshot) {
  const Address sp = snapshot.registers.sp();
  if (snapshot.memory.word_at(sp)) return std::nullopt;
  for (const AddressRange& range : plan.ranges(sp)) {
    for (Address page = sp.page() + kPageSize; range.contains(sp) && page < range.end;
         page = page + kPageSize) {
      if (!thread.process().read_bytes(thread.tid(), {page, page + 1}).empty()) {
        return AddressRange{page, range.end};
      }
    }
  }
  return std::nullopt;
}

}  // namespace

StandingTracer::StandingTracer(const Policy& policy) : policy_(policy) { start(); }

void StandingTracer::start() {
  order_ = Order::stand;
  ++epoch_;
  standing_ = true;
  std::thread([this] { run(); }).detach();
}

void StandingTracer::attach(pid_t tid) {
  std::unique_lock lock(mutex_);
  if (order_ != Order::stand) return;
  to_attach_.push_back({tid});
  lock.unlock();
  breaker_.interrupt();
}

void StandingTracer::attach_and_wait(pid_t tid) {
  attach(tid);
  for (;;) {
    std::this_thread::sleep_for(std::chrono::microseconds(100));
    const std::lock_guard lock(mutex_);
    if (to_attach_.empty()) return;
  }
}

std::vector<StandingTracer::Event> StandingTracer::take_events() {
  const std::lock_guard lock(mutex_);
  return std::exchange(events_, {});
}

std::shared_ptr<StandingTracer::BriefStop> StandingTracer::begin_brief_stop(
    pid_t tid, Precautions precautions) {
  auto brief_stop = std::make_shared<BriefStop>();
  brief_stop->precautions = std::move(precautions);
  std::unique_lock lock(mutex_);
  if (order_ != Order::stand) return nullptr;
  const auto known = threads_.find(tid);
  if (known != threads_.end() && !known->second.brief_stop) {
    known->second.brief_stop = brief_stop;
    to_serve_.push_back(tid);
  } else {
    const bool refused =
        known == threads_.end() && std::ranges::count(to_attach_, tid, &Attachment::tid) == 0;
    brief_stop->halt = Errno{refused ? EPERM : EINTR};
    brief_stop->interrupted = true;
    brief_stop->answered.post();
  }
  lock.unlock();
  breaker_.interrupt();
  return brief_stop;
}

void StandingTracer::end_brief_stop(pid_t tid, const std::shared_ptr<BriefStop>& brief_stop) {
  std::unique_lock lock(mutex_);
  const auto known = threads_.find(tid);
  if (known == threads_.end() || known->second.brief_stop != brief_stop) return;
  known->second.brief_stop = nullptr;
  to_serve_.push_back(tid);
  lock.unlock();
  breaker_.interrupt();
}

bool StandingTracer::resume_call(pid_t tid, const std::shared_ptr<BriefStop>& brief_stop,
                                 CutCall call, const std::atomic<Instant>& deadline) {
  constexpr Nanos kLongestNap = std::chrono::milliseconds(10);
  std::unique_lock lock(mutex_);
  brief_stop->cut_call = std::move(call);
  for (Nanos nap = kLongestNap / 32;; nap = std::min(nap * 2, kLongestNap)) {
    const auto known = threads_.find(tid);
    if (known == threads_.end() || known->second.brief_stop != brief_stop)
      return brief_stop->cut_call->is_whole() || !brief_stop->gives_call_up;
    brief_stop->gives_call_up =
        Clock::now() >= deadline.load() || order_ != Order::stand || known->second.held_for != 0;
    if (known->second.stopped || brief_stop->gives_call_up) {
      to_serve_.push_back(tid);
      breaker_.interrupt();
    }
    lock.unlock();
    std::this_thread::sleep_for(nap);
    lock.lock();
  }
}

std::optional<StandingTracer::Halt> StandingTracer::halt_of(pid_t tid) const {
  const std::lock_guard lock(mutex_);
  const auto known = threads_.find(tid);
  if (known == threads_.end()) return std::nullopt;
  const Traced& thread = known->second;
  return thread.held_for != 0 || !thread.stopped ? thread.halt : std::nullopt;
}

std::optional<Snapshot> StandingTracer::snapshot_if_halted(const ThreadFiles& thread,
                                                           const CopyPlan& plan) const {
  const std::optional<Halt> before = halt_of(thread.tid());
  if (!before) return std::nullopt;
  Snapshot snapshot{
      .taken = Clock::now(), .registers = before->stopped.registers, .state = before->state};
  snapshot.call = call_of(before->stopped);
  if (!before->stopped.was_woken_in_call()) snapshot.call.arguments = {};
  copy_memory(thread, plan, snapshot);
  if (const auto rest = stack_above_guard(thread, plan, snapshot)) {
    CopyPlan wider = plan;
    wider.also.push_back(*rest);
    copy_memory(thread, wider, snapshot);
  }
  const std::optional<Halt> after = halt_of(thread.tid());
  if (!after || after->serial != before->serial) return std::nullopt;
  return snapshot;
}

std::vector<pid_t> StandingTracer::held_processes() const {
  const std::lock_guard lock(mutex_);
  std::vector<pid_t> pids;
  pids.reserve(holds_.size());
  for (const auto& [pid, hold] : holds_) pids.push_back(pid);
  return pids;
}

void StandingTracer::release(pid_t pid) {
  const std::lock_guard lock(mutex_);
  const auto hold = holds_.find(pid);
  if (hold != holds_.end() && !hold->second.released) hold->second.until = {};
  breaker_.interrupt();
}

void StandingTracer::give(Order order) {
  const std::lock_guard lock(mutex_);
  if (order_ == Order::stand) order_ = order;
  breaker_.interrupt();
}

void StandingTracer::unpark() {
  const std::lock_guard lock(mutex_);
  pay_owed_signals();
}

void StandingTracer::pay_owed_signals() {
  owed_crashes_.clear();
  owed_continuations_.clear();
}

void StandingTracer::resume() {
  const std::lock_guard lock(mutex_);
  for (const auto& [pid, process] : std::exchange(parked_, {})) {
    for (const pid_t tid : process.dir.list_ids("task").value_or({})) {
      to_attach_.push_back({tid, process.crashed});
    }
  }
  if (standing_) {
    order_ = Order::stand;
  } else {
    start();
  }
}

// PTRACE_SEIZE waits for an exec, which may wait for us to reap the threads that it has killed.
void StandingTracer::check() {
  if (seizing_) breaker_.interrupt();
}

StandingTracee::StandingTracee(StandingTracer& standing_tracer, pid_t tid, Precautions precautions)
    : standing_tracer_(standing_tracer),
      tid_(tid),
      brief_stop_(standing_tracer.begin_brief_stop(tid, std::move(precautions))) {}

// Staying on the thread's CPU until the interrupt is sent keeps it where it was found.
Errno StandingTracee::interrupt(pid_t /*tid*/) const {
  const Instant deadline = Clock::now() + std::chrono::microseconds(200);
  while (!brief_stop_->interrupted && Clock::now() < deadline) sched_yield();
  return Errno{0};
}

Result<StoppedThread> StandingTracee::await_stop() const {
  brief_stop_->answered.wait();
  if (!brief_stop_->halt) return brief_stop_->halt.error();
  group_stop_ = brief_stop_->halt->state == ThreadState::stopped;
  return brief_stop_->halt->stopped;
}

bool StandingTracee::release() {
  if (brief_stop_) standing_tracer_.end_brief_stop(tid_, std::exchange(brief_stop_, nullptr));
  return true;
}

}  // namespace hotstack
