// How a SampledProcess spends next to nothing on threads that sleep on.
#include <algorithm>
#include <utility>

#include "record/sampler/sampled_process.h"

namespace hotstack {
namespace {

// Reading more than this for the first time would take several ticks.
constexpr size_t kManyThreads = 512;
constexpr uint32_t kManyProcesses = 64;

}  // namespace

Instant SampledProcess::next_turn(Instant began, int rest) {
  const Nanos cost = Clock::now() - began;
  return began + std::max(std::min(cost * rest, kLongestUnseen), cost * 4);
}

void SampledProcess::defer_most_threads() {
  const SamplerContext& all = shared_.all;
  if (threads_.size() <= kManyThreads || all.options.dump || all.options.ticks > 0 ||
      all.tick.thorough || all.followed || all.stopper.standing_tracer() != nullptr) {
    return;
  }
  std::vector<SampledThread*> busiest;
  std::erase_if(active_, [&](SampledThread* thread) {
    return thread->defer() && busiest.emplace_back(thread) != nullptr;
  });
  for (size_t i = busiest.size(); i-- > 0;) deferred_.push_back(busiest[i]->tid());
  const auto last = busiest.begin() + std::min(busiest.size(), kFewThreads);
  std::ranges::nth_element(busiest, last, std::greater(), &SampledThread::cpu_time);
  busiest.erase(last, busiest.end());
  std::ranges::sort(busiest, {}, &SampledThread::tid);
  for (SampledThread* thread : busiest) catch_up(*thread);
  quiet_cpu_time_ = {};
  for (const auto& [tid, thread] : threads_) {
    if (thread->quiet()) quiet_cpu_time_ += thread->cpu_time();
  }
}

bool SampledProcess::catch_up(Instant deadline) {
  if (ended_ || deferred_.empty()) return false;
  do {
    const auto thread = threads_.find(deferred_.back());
    deferred_.pop_back();
    if (thread != threads_.end() && thread->second->quiet()) catch_up(*thread->second);
  } while (!deferred_.empty() && Clock::now() < deadline);
  return true;
}

void SampledProcess::catch_up(SampledThread& thread) {
  // It is listed first, in case the read gets stuck.
  active_.push_back(&thread);
  const Nanos counted = thread.cpu_time();
  if (thread.catch_up() && shared_.all.options.children) note_children_of(thread);
  if (thread.quiet()) return active_.pop_back();
  quiet_cpu_time_ -= counted;
}

// Among many processes, one whose threads have all slept for long is passed over as they would be.
bool SampledProcess::stands_still() {
  const SamplerContext& all = shared_.all;
  if (!active_.empty() || list_again_ || scanning_ || threads_.size() > kFewThreads ||
      all.numbering.live_processes() <= kManyProcesses || all.tick.thorough ||
      all.stopper.standing_tracer() != nullptr) {
    clock_at_rest_.reset();
    return false;
  }
  const Instant now = Clock::now();
  if (clock_at_rest_ && now < next_clock_check_) return true;
  next_clock_check_ = now + kLongestUnseen;
  const std::optional<Nanos> clock = process_cpu_time(pid());
  return std::exchange(clock_at_rest_, clock) == clock && clock;
}

bool SampledProcess::quiet_threads_may_have_run() {
  clock_reading_.reset();
  if (threads_.size() - active_.size() <= kFewThreads) return threads_.size() > active_.size();
  const Instant began = Clock::now();
  if (began < next_clock_check_ || began < next_scan_) return false;
  if (!only_threads_.empty()) return true;

  const auto read_active = [&] {
    Nanos sum{};
    for (SampledThread* thread : active_) sum += thread->read_cpu_time();
    return sum;
  };
  // With many active threads, one or another is always changing the sum.
  if (active_.size() > threads_.size() / 4) return true;
  const Nanos active = read_active();
  const std::optional<Nanos> total = process_cpu_time(pid());
  if (!total) return true;
  // The kernel adds the clock up thread by thread.
  next_clock_check_ =
      std::max(next_turn(began, 400) - kLongestUnseen / 5, began + (Clock::now() - began) * 50);
  // The kernel may bring a running thread's time up to date between the two readings.
  const Nanos left_for_active = *total - quiet_cpu_time_ - unexplained_;
  const Nanos active_after = left_for_active == active ? active : read_active();
  if (left_for_active == active_after) {
    known_quiet_ = began;
    return false;
  }
  if (active_after == active) {
    clock_reading_ = *total - active;
    return true;
  }
  next_clock_check_ = began;
  return began - known_quiet_ >= kLongestUnseen * 6 / 5;
}

void SampledProcess::sort_threads() {
  const auto is_settled = [](const SampledThread* t) { return t->ended() || t->quiet(); };
  if (!std::exchange(scanning_, false) && std::ranges::none_of(active_, is_settled)) return;

  // The threads that were quiet when the clock was read account for the rest of that reading.
  if (clock_reading_) {
    Nanos were_quiet{};
    for (const auto& [tid, thread] : threads_) were_quiet += thread->cpu_time();
    for (const SampledThread* thread : active_) were_quiet -= thread->cpu_time();
    unexplained_ = *clock_reading_ - were_quiet;
  }
  active_.clear();
  quiet_cpu_time_ = {};
  // A thread that ends may have left the count as it was, by making another.
  if (std::erase_if(threads_, [](const auto& entry) { return entry.second->ended(); }) > 0) {
    list_again_ = true;
  }
  for (const auto& [tid, thread] : threads_) {
    if (thread->quiet()) {
      quiet_cpu_time_ += thread->cpu_time();
    } else {
      active_.push_back(thread.get());
    }
  }
  if (threads_.empty()) check_for_exit();
}

}  // namespace hotstack
