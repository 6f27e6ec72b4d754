#include "os/tasks/watched_thread.h"

#include <gtest/gtest.h>

#include "os/tasks/semaphore.h"
#include "support/child.h"

namespace hotstack::test {
namespace {

struct Trap {
  Hazard hazard{std::chrono::milliseconds(5)};
  Semaphore release;
  std::atomic<int> runs = 0;
  std::atomic<int> passed = 0;
};

TEST(WatchedThread, AStuckCallIsLeftBehindAndNeverResumesItsWork) {
  const auto trap = std::make_shared<Trap>();
  WatchedThread thread([trap] {
    if (++trap->runs == 1) {
      guarded(trap, trap->hazard, [](Trap& owner) {
        owner.release.wait();
        return 0;
      });
    }
    ++trap->passed;
  });
  ASSERT_TRUE(eventually([&] {
    thread.check();
    return thread.finished();
  }));
  EXPECT_EQ(trap->runs, 2);
  EXPECT_TRUE(trap->hazard.stuck());

  trap->release.post();
  ASSERT_TRUE(eventually([&] { return trap.use_count() == 2; }));
  EXPECT_FALSE(trap->hazard.stuck());
  EXPECT_TRUE(trap->hazard.tripped());
  EXPECT_EQ(trap->passed, 1);
}

TEST(WatchedThread, ACallThatComputesIsNotStuck) {
  const auto trap = std::make_shared<Trap>();
  WatchedThread thread([trap] {
    ++trap->runs;
    guarded(trap, trap->hazard, [](Trap&) {
      for (const Instant end = Clock::now() + std::chrono::milliseconds(100); Clock::now() < end;) {
      }
      return 0;
    });
  });
  ASSERT_TRUE(eventually([&] {
    thread.check();
    return thread.finished();
  }));
  EXPECT_EQ(trap->runs, 1);
  EXPECT_FALSE(trap->hazard.tripped());
}

}  // namespace
}  // namespace hotstack::test
