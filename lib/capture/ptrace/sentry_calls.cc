// What other threads ask of the sentry. sentry.cc is its own thread.
#include <sched.h>

#include <algorithm>
#include <thread>

#include "capture/ptrace/sentry.h"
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

Sentry::Sentry(const Policy& policy) : policy_(policy) { start(); }

void Sentry::start() {
  order_ = Order::stand;
  ++epoch_;
  standing_ = true;
  std::thread([this] { run(); }).detach();
}

void Sentry::attach(pid_t tid) {
  std::unique_lock lock(mutex_);
  if (order_ != Order::stand) return;
  to_attach_.push_back({tid});
  lock.unlock();
  bell_.ring();
}

void Sentry::attach_and_wait(pid_t tid) {
  attach(tid);
  for (;;) {
    std::this_thread::sleep_for(std::chrono::microseconds(100));
    const std::lock_guard lock(mutex_);
    if (to_attach_.empty()) return;
  }
}

std::vector<Sentry::Event> Sentry::take_events() {
  const std::lock_guard lock(mutex_);
  return std::exchange(events_, {});
}

std::shared_ptr<Sentry::Visit> Sentry::begin_visit(pid_t tid, Precautions precautions) {
  auto visit = std::make_shared<Visit>();
  visit->precautions = std::move(precautions);
  std::unique_lock lock(mutex_);
  if (order_ != Order::stand) return nullptr;
  const auto known = threads_.find(tid);
  if (known != threads_.end() && !known->second.visit) {
    known->second.visit = visit;
    to_serve_.push_back(tid);
  } else {
    const bool refused =
        known == threads_.end() && std::ranges::count(to_attach_, tid, &Attachment::tid) == 0;
    visit->halt = Errno{refused ? EPERM : EINTR};
    visit->interrupted = true;
    visit->answered.post();
  }
  lock.unlock();
  bell_.ring();
  return visit;
}

void Sentry::end_visit(pid_t tid, const std::shared_ptr<Visit>& visit) {
  std::unique_lock lock(mutex_);
  const auto known = threads_.find(tid);
  if (known == threads_.end() || known->second.visit != visit) return;
  known->second.visit = nullptr;
  to_serve_.push_back(tid);
  lock.unlock();
  bell_.ring();
}

std::optional<Sentry::Halt> Sentry::halt_of(pid_t tid) const {
  const std::lock_guard lock(mutex_);
  const auto known = threads_.find(tid);
  if (known == threads_.end()) return std::nullopt;
  const Traced& thread = known->second;
  return thread.held_for != 0 || !thread.stopped ? thread.halt : std::nullopt;
}

std::optional<Snapshot> Sentry::snapshot_if_halted(const ThreadFiles& thread,
                                                   const CopyPlan& plan) const {
  const std::optional<Halt> before = halt_of(thread.tid());
  if (!before) return std::nullopt;
  Snapshot snapshot{
      .taken = Clock::now(), .registers = registers_of(before->registers), .state = before->state};
  snapshot.call = call_of(before->registers);
  if (!was_woken_in_call(before->registers)) snapshot.call.arguments = {};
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

std::vector<pid_t> Sentry::held_processes() const {
  const std::lock_guard lock(mutex_);
  std::vector<pid_t> pids;
  pids.reserve(holds_.size());
  for (const auto& [pid, hold] : holds_) pids.push_back(pid);
  return pids;
}

void Sentry::release(pid_t pid) {
  const std::lock_guard lock(mutex_);
  const auto hold = holds_.find(pid);
  if (hold != holds_.end() && !hold->second.released) hold->second.until = {};
  bell_.ring();
}

void Sentry::give(Order order) {
  const std::lock_guard lock(mutex_);
  if (order_ == Order::stand) order_ = order;
  bell_.ring();
}

void Sentry::unpark() {
  const std::lock_guard lock(mutex_);
  pay_owed_signals();
}

void Sentry::pay_owed_signals() {
  owed_crashes_.clear();
  owed_continuations_.clear();
}

void Sentry::resume() {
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
void Sentry::check() {
  if (seizing_) bell_.ring();
}

StandingTracee::StandingTracee(Sentry& sentry, pid_t tid, Precautions precautions)
    : sentry_(sentry), tid_(tid), visit_(sentry.begin_visit(tid, std::move(precautions))) {}

// Staying on the thread's CPU until the interrupt is sent keeps it where it was found.
Errno StandingTracee::interrupt(pid_t /*tid*/) const {
  const Instant deadline = Clock::now() + std::chrono::microseconds(200);
  while (!visit_->interrupted && Clock::now() < deadline) sched_yield();
  return Errno{0};
}

Result<user_regs_struct> StandingTracee::await_stop() const {
  visit_->answered.wait();
  if (!visit_->halt) return visit_->halt.error();
  group_stop_ = visit_->halt->state == ThreadState::stopped;
  return visit_->halt->registers;
}

bool StandingTracee::release() {
  if (visit_) sentry_.end_visit(tid_, std::exchange(visit_, nullptr));
  return true;
}

}  // namespace hotstack
