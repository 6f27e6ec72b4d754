#include "record/sampler/fault_sampling.h"

#include <algorithm>
#include <utility>

#include "walk/stack_walk.h"

namespace hotstack {
namespace {

// Each stream takes locked memory, which the threads that must not be stopped need more.
constexpr uint32_t kMostFaultStreams = 8;
constexpr uint64_t kFewestFaults = 32;
// A short profile needs its stacks soon; a long one must stay small.
constexpr double kFirstStackRate = 40;
constexpr double kLaterStackRate = 5;
constexpr uint32_t kStacksPerStream = 200;
constexpr uint32_t kMostWrites = 32;
constexpr Nanos kSettling = std::chrono::milliseconds(150);

// The limit on locked memory is one for our whole process.
uint32_t open_fault_streams = 0;

}  // namespace

void FaultSampling::follow(const message::Sample& sample) {
  if (refused_ || (sample.page_faults == 0 && !stream_)) return;
  const Instant now = Clock::now();
  if (faults_ == 0 && !stream_) since_ = now;
  faults_ += sample.page_faults;
  if (!process_.watch->memory_is_rising()) {
    if (stream_ || now - since_ > std::chrono::seconds(1)) close();
    return;
  }
  if (!stream_) {
    if (faults_ >= kFewestFaults) open(kFirstStackRate, now);
    return;
  }
  report_keeper(sample, now);
  untold_faults_ += sample.page_faults;
  const std::optional<Snapshot> snapshot = untold_faults_ > 0 ? stream_->take() : std::nullopt;
  if (!snapshot) return;
  CopyPlan unused;
  StackWalk walk = walk_stack(*snapshot, tid_, process_.walked, unused, Occasion::growth);
  walk.sample.thread = sample.thread;
  walk.sample.page_faults = std::exchange(untold_faults_, 0);
  process_.send(message::Grew{std::move(walk.sample)});
  watch_ahead(stream_->address_at_snapshot(), now);
  if (++stacks_ == kStacksPerStream) open(kLaterStackRate, now);
}

void FaultSampling::watch_ahead(Address fault, Instant now) {
  constexpr uint64_t kLongestStride = 64 << 20;
  const uint64_t stride = fault - std::exchange(last_fault_, fault);
  if (word_ || now < word_settles_ || stride == 0 || stride > kLongestStride) return;
  // Not at the place of the fault in its page, which is often the allocator's own header.
  const Address word = (fault + 2 * stride).page() + stacks_ * 328 % kPageSize;
  word_ = PerfStream::on_writes(tid_, word, kMostWrites).value_or(nullptr);
  word_settles_ = now + (word_ ? kSettling * 3 : std::chrono::seconds(10));
}

void FaultSampling::report_keeper(const message::Sample& sample, Instant now) {
  if (!word_) return;
  if (auto write = word_->take()) {
    last_write_ = std::move(write);
    word_settles_ = now + kSettling;
  }
  if (now < word_settles_) return;
  const bool in_use = std::exchange(word_, nullptr)->read_count() >= kMostWrites;
  const std::optional<Snapshot> write = std::exchange(last_write_, std::nullopt);
  if (in_use) word_settles_ = now + kSettling * 5;
  if (!write || in_use) return;
  CopyPlan unused;
  StackWalk walk = walk_stack(*write, tid_, process_.walked, unused, Occasion::growth);
  walk.sample.thread = sample.thread;
  process_.send(message::Grew{std::move(walk.sample), true});
}

void FaultSampling::open(double stacks_a_second, Instant now) {
  const double seconds = std::max(in_seconds(now - since_), 0.1);
  // Odd, so that it does not keep step with allocations of 2^n pages.
  const auto every =
      static_cast<uint64_t>(static_cast<double>(faults_) / seconds / stacks_a_second) | 1;
  close();
  if (open_fault_streams == kMostFaultStreams) return;
  auto stream = PerfStream::on_faults(tid_, every);
  refused_ = !stream;
  if (refused_) return;
  stream_ = std::move(*stream);
  ++open_fault_streams;
  since_ = now;
}

void FaultSampling::close() {
  if (stream_) --open_fault_streams;
  stream_.reset();
  word_.reset();
  last_write_.reset();
  faults_ = stacks_ = untold_faults_ = 0;
}

}  // namespace hotstack
