#include "probe/collector.h"

#include <poll.h>
#include <sys/eventfd.h>

#include <map>

#include "capture/perf/perf_stream.h"
#include "os/limits/spare_memory.h"
#include "os/tasks/scheduling.h"
#include "os/verbose.h"

namespace hotstack::probe {
namespace {

// A little under the 5% that is promised, for what is spent before a probe is seen to be hot.
constexpr double kCostShare = 0.045;
constexpr Nanos kLongestBurst = std::chrono::milliseconds(100);
// A thinned probe is on for about this much of its cost at a time.
constexpr Nanos kWindow = std::chrono::milliseconds(3);
// For copying the stack, and for the caches that a trap leaves cold.
constexpr Nanos kCostOfRecord = std::chrono::microseconds(4);
constexpr size_t kRingMemory = 32 << 20;
constexpr size_t kMostQueuedBytes = 64 << 20;

// A burst may be paid for in advance, out of the share of the whole time.
Allowance allowance_until(Instant end) {
  if (end == Instant::max()) return {kLongestBurst, kCostShare};
  const Nanos length = std::max<Nanos>(end - Clock::now(), std::chrono::milliseconds(1));
  const Nanos burst = std::min(kLongestBurst, length / 30);
  return {burst, kCostShare - in_seconds(burst) / in_seconds(length)};
}

size_t bytes_of(const BreakpointHit& hit) {
  return sizeof hit +
         hit.snapshot.memory.bytes_at(hit.snapshot.registers.sp(), PerfStream::kLargestStack)
             .size();
}

}  // namespace

Collector::Collector(const ProbeOptions& options, BreakpointCosts costs, Instant end,
                     std::function<void()> announce)
    : options_(options),
      costs_(costs),
      end_(end),
      announce_(std::move(announce)),
      stop_(eventfd(0, EFD_CLOEXEC)),
      shared_(allowance_until(end)) {}

Result<std::unique_ptr<Collector>> Collector::open(const ProbeOptions& options, Instant end,
                                                   std::function<void()> announce) {
  const Result<BreakpointCosts> costs = measure_breakpoints();
  if (!costs) return costs.error();
  verbose("a breakpoint costs {} ns for a hit, and {} ns for a context switch", costs->hit.count(),
          costs->context_switch.count());
  std::unique_ptr<Collector> collector(new Collector(options, *costs, end, std::move(announce)));
  const size_t count = options.requests.size();
  // What a value points to is best read soon.
  HitRings::Shape shape{.stack = PerfStream::kLargestStack};
  if (options.alone)
    shape = {may_spend_memory(kRingMemory) ? kRingMemory / count : 0, 32 << 10,
             options.values ? 1U : 4U};
  while (collector->lanes_.size() < count) {
    auto rings = HitRings::open(shape);
    if (rings) {
      collector->lanes_.push_back({std::move(*rings), collector->shared_.part(count)});
    } else if (rings.error().code == ENOMEM && shape.memory > 0) {
      // The first may have taken all that can be locked.
      shape.memory /= 4;
      collector->lanes_.clear();
    } else {
      return rings.error();
    }
  }
  collector->thread_ = std::thread(&Collector::run, collector.get());
  return collector;
}

void Collector::add(size_t probe, std::shared_ptr<const BreakpointSet> set) {
  const std::lock_guard lock(mutex_);
  pass_time();
  if (lanes_[probe].state == State::on) set->turn(true);
  lanes_[probe].sets.push_back(std::move(set));
}

void Collector::remove(size_t probe, const std::shared_ptr<const BreakpointSet>& set) {
  const std::lock_guard lock(mutex_);
  pass_time();
  if (std::erase(lanes_[probe].sets, set) == 0) return;
  set->turn(false);
  lanes_[probe].counted += set->read_count();
}

std::optional<Collector::Hit> Collector::take() {
  const std::lock_guard lock(mutex_);
  if (hits_.empty()) return std::nullopt;
  Hit hit = std::move(hits_.front());
  hits_.pop_front();
  queued_bytes_ -= bytes_of(hit);
  return hit;
}

Collector::Times Collector::take_times(size_t probe) {
  const std::lock_guard lock(mutex_);
  return std::exchange(lanes_[probe].times, {});
}

void Collector::finish() {
  if (!thread_.joinable()) return;
  eventfd_write(stop_.get(), 1);
  thread_.join();
  for (Lane& lane : lanes_) {
    for (const auto& set : std::exchange(lane.sets, {})) lane.counted += set->read_count();
  }
}

void Collector::run() {
  wake_promptly();
  std::vector<pollfd> watched = {{stop_.get(), POLLIN, 0}};
  for (const Lane& lane : lanes_) {
    for (size_t ring = 0; ring < lane.rings->size(); ++ring)
      watched.push_back({lane.rings->fd(ring), POLLIN, 0});
  }
  for (bool last = false, all_on = true; !last;) {
    poll(watched.data(), watched.size(), options_.alone || !all_on ? 10 : 100);
    const std::lock_guard lock(mutex_);
    pass_time();
    last = watched[0].revents != 0 || now_ >= end_;
    all_on = true;
    const size_t before = hits_.size();
    for (size_t probe = 0; probe < lanes_.size(); ++probe) {
      Lane& lane = lanes_[probe];
      if (last) turn(lane, State::resting);
      drain(probe);
      // One that keeps to its own part stays on, and so exact, beside a hot one.
      if (lane.state == State::on && shared_.left() < Nanos{} && lane.own.left() < Nanos{}) {
        turn(lane, State::thinned);
      } else if (!last && lane.state != State::on && now_ >= lane.rests_until &&
                 shared_.left() >= std::min(kWindow + 2 * lane.turning, shared_.burst())) {
        turn(lane, State::on);
      }
      lane.own.forgive();
      all_on = all_on && lane.state == State::on;
    }
    std::stable_sort(
        hits_.begin() + static_cast<ptrdiff_t>(before), hits_.end(),
        [](const Hit& a, const Hit& b) { return a.snapshot.taken < b.snapshot.taken; });
    if (hits_.size() > before) announce_();
  }
}

void Collector::pass_time() {
  const Instant before = std::exchange(now_, Clock::now());
  const Nanos passed = now_ - before;
  shared_.pass(passed);
  for (Lane& lane : lanes_) {
    lane.own.pass(passed);
    if (lane.sets.empty() || lane.state == State::resting) continue;
    (lane.state == State::on ? lane.times.on : lane.times.off) += passed;
  }
}

// What counts is the loss of the thread, or of the CPU, that has lost most.
void Collector::drain(size_t probe) {
  Lane& lane = lanes_[probe];
  const Nanos cost_of_hit = costs_.hit * 5 / 4 + kCostOfRecord;
  Nanos cost{};
  std::map<pid_t, Nanos> of_threads;
  for (size_t ring = 0; ring < lane.rings->size(); ++ring) {
    HitRings::Batch batch = lane.rings->drain(ring);
    lane.repeats += batch.repeats;
    cost = std::max<Nanos>(cost, cost_of_hit * (batch.hits.size() + batch.repeats + batch.lost) +
                                     costs_.context_switch * batch.switches);
    for (BreakpointHit& hit : batch.hits) {
      cost = std::max(cost, of_threads[hit.tid] += cost_of_hit);
      if (queued_bytes_ > kMostQueuedBytes || hit.snapshot.taken < lane.rests_until) continue;
      if (!options_.alone) {
        lane.rests_until = hit.snapshot.taken + options_.rest;
        turn(lane, State::resting);
      }
      queued_bytes_ += bytes_of(hit);
      hits_.push_back({std::move(hit), probe});
    }
  }
  shared_.spend(cost);
  lane.own.spend(cost);
}

void Collector::turn(Lane& lane, State state) {
  const bool was_on = std::exchange(lane.state, state) == State::on;
  if (was_on == (state == State::on)) return;
  // Each event costs some CPU an interrupt.
  const Nanos before = own_cpu_time();
  for (const auto& set : lane.sets) set->turn(!was_on);
  lane.turning = own_cpu_time() - before;
  shared_.spend(lane.turning);
}

}  // namespace hotstack::probe
