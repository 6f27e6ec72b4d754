#include "record/worker/fact_gatherer.h"

#include <algorithm>
#include <thread>
#include <utility>

namespace hotstack {
namespace {

constexpr Nanos kShortestRest = std::chrono::milliseconds(100);
constexpr Nanos kLongestRest = std::chrono::seconds(5);
constexpr Nanos kLastReadingTime = std::chrono::milliseconds(600);
// A dump has only the last reading, and a process that it does not reach would lack its rank.
constexpr Nanos kTimeForEach = std::chrono::milliseconds(10);
// Between the two readings that show a wait for a mutex to last.
constexpr Nanos kSettlingTime = std::chrono::milliseconds(20);

}  // namespace

std::shared_ptr<ProcessWatch> FactGatherer::watch(uint32_t index,
                                                  std::shared_ptr<ProcessAccess> process) {
  auto watch = std::make_shared<ProcessWatch>(std::move(process), start_);
  const std::lock_guard lock(mutex_);
  watched_.push_back({index, watch});
  return watch;
}

void FactGatherer::refresh(uint32_t number) {
  refresh_wanted_ = number;
  wake_.post();
}

void FactGatherer::hand_over(const std::shared_ptr<ProcessWatch>& watch) {
  constexpr size_t kWorthWaking = 16;
  const std::lock_guard lock(mutex_);
  if (watched_.empty() || watched_.back().watch.lock() != watch) return;
  handed_over_.push_back({watched_.back().index, watch, true});
  watched_.pop_back();
  ++all_handed_over_;
  if (handed_over_.size() == kWorthWaking) wake_.post();
}

void FactGatherer::finish() {
  const std::lock_guard lock(mutex_);
  deadline_ = Clock::now() + kLastReadingTime + kTimeForEach * (watched_.size() + all_handed_over_);
  finishing_ = true;
  wake_.post();
}

void FactGatherer::run() {
  while (!round_.empty() || last_rounds_ == 0 || (last_rounds_ == 1 && !unsettled_.empty())) {
    if (round_.empty()) begin_round();
    const Nanos cpu_before = own_cpu_time();
    while (!round_.empty()) {
      // Off the list first, so that a successor does not get stuck in the same place.
      const Watched next = std::move(round_.front());
      round_.pop_front();
      const auto watch = next.watch.lock();
      const bool routine = last_rounds_ == 0 && !next.last && refreshing_ == refreshed_;
      const auto kind = routine ? ProcessWatch::Depth::routine : ProcessWatch::Depth::whole;
      auto facts = watch ? watch->read_facts(kind) : std::nullopt;
      if (!facts) continue;
      outbox_.send(message::FactsSeen{next.index, std::move(*facts)});
      if ((last_rounds_ == 1 || next.last) && last_rounds_ < 2 && watch->unsettled())
        unsettled_.push_back(next);
      if (auto seen = watch->read_setup(setups_)) {
        outbox_.send(message::SetupSeen{next.index, seen->setup, std::move(seen->modules)});
      }
    }
    rest_ = std::clamp((own_cpu_time() - cpu_before) * 50, kShortestRest, kLongestRest);
    // A short job must still be seen.
    if (easy_ && Clock::now() - start_ > kShortestRest * 10)
      rest_ = std::min(rest_ * 5, kLongestRest * 2);
    refreshed_ = refreshing_;
  }
  finished_ = true;
  done_();
}

void FactGatherer::begin_round() {
  if (last_rounds_ > 0) {
    ++last_rounds_;
    std::this_thread::sleep_for(kSettlingTime);
    round_ = std::exchange(unsettled_, {});
    return;
  }
  if (!finishing_) wake_.wait_until(Clock::now() + rest_);
  if (finishing_) last_rounds_ = 1;
  refreshing_ = refresh_wanted_;
  const std::lock_guard lock(mutex_);
  std::erase_if(watched_, [](const Watched& watched) { return watched.watch.expired(); });
  round_ = std::exchange(handed_over_, {});
  if (round_.empty() || last_rounds_ == 1)
    round_.insert(round_.end(), watched_.begin(), watched_.end());
}

}  // namespace hotstack
