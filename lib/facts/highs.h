#pragma once

#include <algorithm>
#include <atomic>
#include <cstdint>
#include <optional>

#include "os/clock.h"

namespace hotstack {

// Whether a quantity keeps setting new highs. One thread notes its readings, and any may ask.
class Highs {
 public:
  // It rises once it has gone up by `step` that many `times`.
  Highs(uint64_t step, int times) : step_(step), times_(times) {}

  void note(Nanos time, uint64_t value) {
    const bool is_high = high_ && value >= *high_ + step_;
    if (!is_high && high_ && time - since_ <= std::chrono::seconds(6)) return;
    count_ = is_high ? std::min(count_ + 1, times_) : 0;
    high_ = value;
    since_ = time;
  }
  bool has_risen() const { return count_ > 0; }
  bool rises() const { return count_ >= times_; }

 private:
  const uint64_t step_;
  const int times_;
  std::optional<uint64_t> high_;
  Nanos since_{};
  std::atomic<int> count_ = 0;
};

}  // namespace hotstack
