#include "record/sampler/perf_sampling.h"

#include <algorithm>

namespace hotstack {
namespace {

using std::chrono::microseconds;
using std::chrono::milliseconds;

constexpr Nanos kFirstPeriod = microseconds(200);
constexpr Nanos kLatestTimer = microseconds(100);
// With no sample after this much CPU time at the first period, the thread stays in the kernel.
constexpr Nanos kLongestFirstWait = milliseconds(5);
// Up to one sample in that many falls into the kernel for any thread, by interrupts alone.
constexpr int kRareInKernel = 30;

}  // namespace

PerfAccess PerfSampling::access(Instant now) const {
  return now < retry_ ? PerfAccess::none : access_;
}

Nanos PerfSampling::period() const {
  const RecordOptions& options = process_.all.options;
  return options.dump ? milliseconds(10) : std::min<Nanos>(options.period(), milliseconds(100));
}

bool PerfSampling::admit(const Result<std::unique_ptr<PerfStream>>& opened) {
  if (opened) {
    access_ = (*opened)->sees_kernel() ? PerfAccess::all : PerfAccess::user_code;
  } else {
    failure_ = opened.error();
    retry_ = Clock::now() + std::chrono::seconds(failure_.refused() ? 60 : 2);
  }
  return static_cast<bool>(opened);
}

void PerfSampling::open_context_switches() {
  if (switches_ && !switches_->ended()) return;
  switches_.reset();
  if (auto opened = PerfStream::on_context_switches(tid_); admit(opened)) {
    switches_ = std::move(*opened);
  }
}

void PerfSampling::close() {
  timer_.reset();
  switches_.reset();
}

bool PerfSampling::open_timer(Nanos cpu_time) {
  timer_.reset();
  auto opened = PerfStream::on_timer(tid_, std::min(period(), kFirstPeriod), stack_size_);
  if (admit(opened)) timer_ = Timer{.stream = std::move(*opened), .cpu_time = cpu_time};
  return timer_.has_value();
}

// Opens the timer again, to copy more of the stack. False if it cannot.
bool PerfSampling::enlarge(Nanos cpu_time) {
  if (stack_size_ >= largest_stack_) return false;
  const uint32_t before = stack_size_;
  stack_size_ = std::min(2 * before, largest_stack_);
  if (open_timer(cpu_time)) return true;
  if (failure_.code != ENOMEM) return false;
  // Stacks that are cut are better than none.
  stack_size_ = largest_stack_ = before;
  retry_ = {};
  open_timer(cpu_time);
  return false;
}

void PerfSampling::slow_down() {
  if (!std::exchange(timer_->hurried, false)) return;
  timer_->stream->set_period(period());
  if (access_ != PerfAccess::all) timer_->counted = timer_->stream->read_counted();
}

void PerfSampling::take_newest(Nanos cpu_time) {
  const std::optional<Snapshot> snapshot = timer_->stream->take();
  if (!snapshot && timer_->stream->ended()) timer_.reset();
  if (!snapshot) return;
  timer_->counted = timer_->stream->counted_at_snapshot();
  timer_->cpu_time = cpu_time;
  slow_down();
  CopyPlan unused;
  StackWalk walk = clues_.walk(*snapshot, unused);
  if (walk.lacked_memory && enlarge(cpu_time)) return;
  gives_poor_stacks_ |= walk.lacked_memory || walk.runtime_fell_short;
  if (!timer_) return;
  clues_.tell_values(*snapshot, walk);
  timer_->newest = std::move(walk.sample);
  timer_->cut = walk.lacked_memory;
}

// The timer goes on in the kernel, and only its samples are withheld. Were the one before taken in
// their place, a thread's system calls would count as its own code.
bool PerfSampling::last_period_ended_in_kernel(Nanos cpu_time) {
  const Nanos counted = timer_->stream->read_counted();
  take_newest(cpu_time);
  if (!timer_) return false;
  return counted - timer_->counted >
         (timer_->hurried ? kLongestFirstWait : period() + kLatestTimer);
}

std::optional<message::Sample> PerfSampling::sample_by_timer(Nanos cpu_time) {
  if (!timer_ && (access(Clock::now()) == PerfAccess::none || !open_timer(cpu_time))) {
    return std::nullopt;
  }
  if (access_ == PerfAccess::all) {
    take_newest(cpu_time);
  } else if (last_period_ended_in_kernel(cpu_time)) {
    if (timer_->hurried) timer_->newest = message::Sample{.end = StackEnd::in_kernel};
    kernel_score_ += timer_->hurried ? 3 * kRareInKernel : kRareInKernel;
    slow_down();
    misses_kernel_time_ |= kernel_score_ > 2 * kRareInKernel;
    if (misses_kernel_time_) return message::Sample{.end = StackEnd::in_kernel};
  }
  if (!timer_ || !timer_->newest) return std::nullopt;
  kernel_score_ = std::max(kernel_score_ - 1, 0);
  const bool stale = cpu_time - timer_->cpu_time > 4 * period() + milliseconds(10);
  if (stale && access_ == PerfAccess::all) return message::Sample{.end = StackEnd::not_stopped};
  return timer_->newest;
}

}  // namespace hotstack
