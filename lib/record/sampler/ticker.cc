#include "record/sampler/ticker.h"

#include <algorithm>
#include <utility>

namespace hotstack {
namespace {

// Unused budget is kept for this long, so that one slow tick costs no others.
constexpr Nanos kSavings = std::chrono::milliseconds(400);

}  // namespace

Ticker::Ticker(Instant start, Nanos period, Nanos first, double budget)
    : start_(start),
      period_(std::max(period, Nanos(1))),
      budget_(budget),
      slot_(first / period_),
      due_(start + slot_ * period_),
      random_(start.time_since_epoch().count()) {}

void Ticker::hasten(Instant now) {
  const uint64_t unused = slot_ - spared_;
  slot_ = std::clamp<uint64_t>((now - start_) / period_, unused, slot_);
  spared_ = slot_ - unused;
  due_ = std::min(due_, now);
}

message::Tick Ticker::advance(Instant now) {
  // The tick may be a little late for its slot, but not by a whole period.
  const uint64_t late = period_ > Nanos(1) ? std::max<int64_t>((now - due_) / period_, 0) : 0;
  const message::Tick tick{(slot_ + late) * period_, late, spared_};
  slot_ += late + 1;

  Nanos worst{};
  for (auto& [cpu, cost] : costs_) worst = std::max(worst, std::exchange(cost, {}));
  // With no CPU idle, the switches around a stop fall on the targets too, and cost as much again.
  if (shared_cost_ > Nanos{}) worst *= 2;
  const Nanos cost = worst + std::exchange(shared_cost_, {});
  paid_until_ = std::max(paid_until_, now - std::max(kSavings, period_)) +
                std::chrono::duration_cast<Nanos>(cost / budget_);
  spared_ = std::max<int64_t>((paid_until_ - start_) / period_ - static_cast<int64_t>(slot_), 0);
  slot_ += spared_;
  due_ = start_ + slot_ * period_ +
         Nanos(std::uniform_int_distribution<int64_t>(0, period_.count() - 1)(random_));
  return tick;
}

}  // namespace hotstack
