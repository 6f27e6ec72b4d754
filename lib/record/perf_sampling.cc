#include "record/perf_sampling.h"

#include <algorithm>

namespace hotstack {

using std::chrono::milliseconds;

Nanos PerfSampling::period() const {
  const Nanos tick = process_.all.options.period();
  return tick > Nanos{} ? std::min<Nanos>(tick, milliseconds(100)) : milliseconds(10);
}

Errno PerfSampling::open(Nanos cpu_time) {
  if (stream_) return Errno{0};
  if (Clock::now() < retry_) return failure_;
  auto stream = PerfStream::open(tid_, period(), stack_size_);
  if (!stream) {
    retry_ = Clock::now() + std::chrono::seconds(2);
    return failure_ = stream.error();
  }
  stream_ = std::move(*stream);
  process_.all.perf_sees_kernel = stream_->sees_kernel();
  newest_at_ = cpu_time;
  return Errno{0};
}

void PerfSampling::close() {
  stream_.reset();
  unwalked_.reset();
  newest_.reset();
}

void PerfSampling::drain(Nanos cpu_time) {
  if (auto snapshot = stream_ ? stream_->take() : std::nullopt) {
    unwalked_ = std::make_unique<Snapshot>(std::move(*snapshot));
    newest_at_ = cpu_time;
  }
}

bool PerfSampling::enlarge(Nanos cpu_time) {
  if (stack_size_ >= largest_stack_) return false;
  const uint32_t before = stack_size_;
  stack_size_ = std::min(2 * before, largest_stack_);
  close();
  const Errno error = open(cpu_time);
  if (error.code == 0) return true;
  if (error.code != ENOMEM) return false;
  // Stacks that are cut are better than none.
  stack_size_ = largest_stack_ = before;
  retry_ = {};
  open(cpu_time);
  return false;
}

std::optional<message::Sample> PerfSampling::sample(Nanos cpu_time) {
  drain(cpu_time);
  if (const std::unique_ptr<Snapshot> snapshot = std::move(unwalked_)) {
    CopyPlan unused;
    StackWalk walk = walk_stack(*snapshot, tid_, process_, unused);
    if (walk.lacked_memory && enlarge(cpu_time)) return std::nullopt;
    if (walk.lacked_memory) {
      process_.all.warn(
          largest_stack_ < PerfStream::kLargestStack
              ? "some stacks are cut, since perf events may lock no more memory; raise "
                "kernel.perf_event_mlock_kb or ulimit -l"
              : "some stacks are cut, since perf events copy at most 63 KB, and stop at a page "
                "that is not in memory");
    }
    newest_ = std::move(walk.sample);
  }
  // The timer goes on in the kernel, but samples from there may be withheld.
  if (cpu_time - newest_at_ <= 4 * period() + milliseconds(10)) return newest_;
  return message::Sample{.end = stream_ && stream_->sees_kernel() ? StackEnd::not_stopped
                                                                  : StackEnd::in_kernel};
}

}  // namespace hotstack
