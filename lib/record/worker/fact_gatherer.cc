#include "record/worker/fact_gatherer.h"

#include <algorithm>
#include <thread>
#include <utility>

namespace hotstack {
namespace {

constexpr Nanos kShortestRest = std::chrono::milliseconds(100);
constexpr Nanos kLongestRest = std::chrono::seconds(5);
// Rest that was not needed pays for a costly reading, such as the first.
constexpr Nanos kMostSaved = std::chrono::milliseconds(2500);
constexpr Nanos kLastReadingTime = std::chrono::milliseconds(600);
// A dump has only the last reading, and a process that it does not reach would lack its rank.
constexpr Nanos kTimeForEach = std::chrono::milliseconds(10);
// Between the two readings that show a wait for a mutex to last.
constexpr Nanos kSettlingTime = std::chrono::milliseconds(20);

// Growth shows only in several readings, however short the profile and costly a process is to read.
Nanos longest_rest(size_t processes, Nanos elapsed) {
  return std::clamp<Nanos>(std::max<Nanos>(kShortestRest * processes, elapsed / 8),
                           kShortestRest * 5, kLongestRest);
}

}  // namespace

std::shared_ptr<ProcessWatch> FactGatherer::watch(uint32_t index,
                                                  std::shared_ptr<ProcessAccess> process,
                                                  FactOptions options) {
  auto watch = std::make_shared<ProcessWatch>(std::move(process), start_, options);
  const std::lock_guard lock(mutex_);
  watched_.push_back({index, watch});
  return watch;
}

bool FactGatherer::read_all(Instant deadline) {
  const uint32_t number = ++refresh_wanted_;
  wake_.post();
  while (refreshed_ < number) {
    if (!read_.wait_until(deadline)) return false;
  }
  return Clock::now() < deadline;
}

void FactGatherer::hand_over(const std::shared_ptr<ProcessWatch>& watch) {
  constexpr size_t kWorthWaking = 16;
  const std::lock_guard lock(mutex_);
  if (watched_.empty() || watched_.back().watch.lock() != watch) return;
  if (std::exchange(watched_.back().sampled, true)) return;
  handed_over_.push_back(watched_.back());
  if (handed_over_.size() == kWorthWaking) wake_.post();
}

void FactGatherer::finish() {
  const std::lock_guard lock(mutex_);
  deadline_ = Clock::now() + kLastReadingTime + kTimeForEach * watched_.size();
  finishing_ = true;
  wake_.post();
}

void FactGatherer::read(const Watched& watched) {
  using enum ProcessWatch::Depth;
  const auto watch = watched.watch.lock();
  if (!watch) return;
  const bool is_whole =
      last_rounds_ > 0 || watched.sampled || refreshing_ != refreshed_ || watch->rests();
  if (!is_whole || !watch->is_current() || last_rounds_ == 2) {
    auto facts = watch->read_facts(is_whole ? whole : routine, around_);
    last_read_ = Clock::now();
    if (!facts) return;
    outbox_.send(message::FactsSeen{watched.index, std::move(*facts)});
    if (auto seen = watch->read_setup(setups_)) {
      outbox_.send(message::SetupSeen{watched.index, seen->setup, std::move(seen->modules)});
    }
  }
  if (last_rounds_ == 1 && watch->unsettled()) unsettled_.push_back(watched);
}

void FactGatherer::run() {
  while (!round_.empty() || last_rounds_ == 0 || (last_rounds_ == 1 && !unsettled_.empty())) {
    if (round_.empty()) begin_round();
    const size_t processes = round_.size();
    const Nanos cpu_before = own_cpu_time();
    while (!round_.empty()) {
      // Off the list first, so that a successor does not get stuck in the same place.
      const Watched next = std::move(round_.front());
      round_.pop_front();
      read(next);
    }
    const Instant now = Clock::now();
    paid_until_ = std::max(paid_until_, now - kMostSaved) + (own_cpu_time() - cpu_before) * 50;
    paid_until_ = std::min(paid_until_, now + longest_rest(processes, now - start_));
    rest_ = std::max<Nanos>(paid_until_ - now, kShortestRest);
    // A short job must still be seen.
    if (easy_ && Clock::now() - start_ > kShortestRest * 10)
      rest_ = std::min(rest_ * 5, kLongestRest * 2);
    if (refreshed_.exchange(refreshing_) != refreshing_) read_.post();
  }
  finished_ = true;
  done_();
}

void FactGatherer::begin_round() {
  if (last_rounds_ > 0) {
    ++last_rounds_;
    std::this_thread::sleep_until(last_read_ + kSettlingTime);
    round_ = std::exchange(unsettled_, {});
    return;
  }
  if (!finishing_) wake_.wait_until(Clock::now() + rest_);
  if (finishing_) last_rounds_ = 1;
  refreshing_ = refresh_wanted_;
  const std::lock_guard lock(mutex_);
  std::erase_if(watched_, [](const Watched& watched) { return watched.watch.expired(); });
  round_ = std::exchange(handed_over_, {});
  const bool all = last_rounds_ == 1 || refreshing_ != refreshed_;
  if (!all && !round_.empty()) return;
  std::ranges::copy_if(watched_, std::back_inserter(round_),
                       [&](const Watched& watched) { return all || !watched.sampled; });
}

}  // namespace hotstack
