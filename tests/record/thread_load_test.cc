#include "record/thread_load.h"

#include <gtest/gtest.h>

namespace hotstack {
namespace {

bool has_own_cpu_at(int percent, uint64_t timeslices_a_tick) {
  constexpr Nanos kTick = std::chrono::milliseconds(10);
  ThreadLoad load;
  for (int tick = 0; tick < 100; ++tick) {
    load.note({kTick * tick * percent / 100, timeslices_a_tick * tick}, Instant{} + kTick * tick);
  }
  return load.has_own_cpu();
}

TEST(ThreadLoad, ACpuIsAThreadsOwnIfItNeitherSharesItNorNaps) {
  EXPECT_TRUE(has_own_cpu_at(98, 2));
  EXPECT_FALSE(has_own_cpu_at(50, 2));
  EXPECT_FALSE(has_own_cpu_at(98, 30));
}

}  // namespace
}  // namespace hotstack
