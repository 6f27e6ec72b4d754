#include "record/sampler/ticker.h"

#include <gtest/gtest.h>

#include <set>

namespace hotstack::test {
namespace {

using namespace std::chrono_literals;

const Instant kStart{1000s};

TEST(Ticker, EachSlotHasOneTickAnywhereInIt) {
  Ticker ticker(kStart, 10ms, 0ms);
  std::set<int64_t> phases;
  for (int slot = 0; slot < 500; ++slot) {
    ASSERT_EQ((ticker.due() - kStart) / 10ms, slot);
    phases.insert((ticker.due() - kStart) % 10ms / 1ms);
    const message::Tick tick = ticker.advance(ticker.due());
    ASSERT_EQ(tick.time, slot * 10ms);
    ASSERT_EQ(tick.missed + tick.spared, 0U);
  }
  EXPECT_EQ(phases.size(), 10U);
}

TEST(Ticker, TicksThatWereMissedAreCountedAndNotMadeUpFor) {
  Ticker ticker(kStart, 10ms, 0ms);
  EXPECT_EQ(ticker.advance(kStart + 75ms).missed, 7U);
  EXPECT_GE(ticker.due(), kStart + 80ms);
}

// The ticks in 100 s, when each costs `cost` on each of `cpus`.
int ticks_at(Nanos cost, int cpus) {
  Ticker ticker(kStart, 10ms, 0ms);
  uint64_t slots = 0;
  int ticks = 0;
  for (; ticker.due() < kStart + 100s; ++ticks) {
    const message::Tick tick = ticker.advance(ticker.due());
    slots += tick.spared;
    EXPECT_EQ(tick.time, slots++ * 10ms);
    for (int cpu = 0; cpu < cpus; ++cpu) ticker.charge(cpu, cost);
  }
  return ticks;
}

TEST(Ticker, TheRateFallsUntilTheBusiestCpuIsWithinTheBudget) {
  EXPECT_EQ(ticks_at(100us, 64), 10000);
  EXPECT_NEAR(ticks_at(2ms, 2), 100s * Ticker::kBudget / 2ms, 25);
}

}  // namespace
}  // namespace hotstack::test
