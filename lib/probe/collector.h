#pragma once

#include <algorithm>
#include <deque>
#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <thread>
#include <vector>

#include "capture/perf/breakpoints.h"
#include "probe/request.h"

namespace hotstack::probe {

// Time that may be taken from the targets: `burst` at once, and `share` of the time that passes.
class Allowance {
 public:
  Allowance(Nanos burst, double share) : burst_(burst), share_(share), left_(burst) {}

  void pass(Nanos time) {
    left_ = std::min(left_ + std::chrono::duration_cast<Nanos>(time * share_), burst_);
  }
  void spend(Nanos cost) { left_ -= cost; }
  void forgive() { left_ = std::max(left_, Nanos{}); }
  Nanos left() const { return left_; }
  Nanos burst() const { return burst_; }
  Allowance part(size_t of) const { return {burst_ / (4 * of), share_ / static_cast<double>(of)}; }

 private:
  Nanos burst_;
  double share_;
  Nanos left_;
};

// Empties the probes' rings, and keeps their cost under 5%. The cost is in the trap, whether or not
// a sample is taken, so a probe is thinned by switching it off for a while. This has a thread of
// its own, which touches nothing that can block: a hot breakpoint slows its thread a thousandfold.
class Collector {
 public:
  struct Hit : BreakpointHit {
    size_t probe = 0;
  };
  struct Times {
    Nanos on{};
    Nanos off{};
  };

  // All probes go off at `end`. `announce` is called when there are hits to take.
  static Result<std::unique_ptr<Collector>> open(const ProbeOptions& options, Instant end,
                                                 std::function<void()> announce);
  Collector(const Collector&) = delete;
  ~Collector() { finish(); }

  std::shared_ptr<const HitRings> rings(size_t probe) const { return lanes_[probe].rings; }
  void add(size_t probe, std::shared_ptr<const BreakpointSet> set);
  void remove(size_t probe, const std::shared_ptr<const BreakpointSet>& set);

  std::optional<Hit> take();
  // Since the last call.
  Times take_times(size_t probe);
  // Takes all breakpoints away. The last hits can still be taken.
  void finish();
  // After that: the hits that the kernel has counted, with a record or without.
  uint64_t count(size_t probe) const { return lanes_[probe].counted - lanes_[probe].repeats; }

 private:
  enum class State : uint8_t { on, thinned, resting };
  // One probe.
  struct Lane {
    std::shared_ptr<HitRings> rings;
    Allowance own;
    std::vector<std::shared_ptr<const BreakpointSet>> sets;
    State state = State::on;
    Instant rests_until;
    Nanos turning{};  // what it took to switch it
    Times times;
    uint64_t counted = 0;
    uint64_t repeats = 0;
  };

  Collector(const ProbeOptions& options, BreakpointCosts costs, Instant end,
            std::function<void()> announce);
  void run();
  void pass_time();
  void drain(size_t probe);
  void turn(Lane& lane, State state);

  const ProbeOptions& options_;
  const BreakpointCosts costs_;
  const Instant end_;
  const std::function<void()> announce_;
  const Fd stop_;

  std::mutex mutex_;
  Allowance shared_;
  std::vector<Lane> lanes_;
  Instant now_ = Clock::now();
  std::deque<Hit> hits_;
  size_t queued_bytes_ = 0;
  std::thread thread_;
};

}  // namespace hotstack::probe
