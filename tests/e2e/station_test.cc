#include <gtest/gtest.h>

#include "capture/stopper.h"
#include "e2e/watching.h"

namespace hotstack::test {
namespace {

std::shared_ptr<Stop> stop_unless_parent(pid_t pid, pid_t tid, Instant at) {
  // Stations last as long as the process.
  static auto* const stopper = new Stopper;
  const auto process = std::make_shared<ProcessAccess>(pid, std::move(*ProcDir::open(pid)));
  std::shared_ptr<Stop> stop(new Stop{.thread = {process, tid}, .at = at, .unless_parent = true});
  EXPECT_TRUE(stopper->begin(stop));
  EXPECT_TRUE(eventually([&] { return stop->done.load(); }));
  return stop;
}

TEST(Station, CallsOffTheStopOfAParentAndMakesAnothersOnTime) {
  Child parent(
      {"python3", "-uc", "import os\nos.fork() or os._exit(0)\nprint('ready')\nwhile True: pass"});
  parent.await();
  const auto spared = stop_unless_parent(parent.pid(), parent.pid(), Clock::now());
  EXPECT_FALSE(spared->interrupted);

  const RunningTarget childless("load", {"1", "0"});
  const Instant at = Clock::now() + std::chrono::milliseconds(50);
  const auto made = stop_unless_parent(childless.pid(), thread_named(childless.pid(), "busy"), at);
  EXPECT_TRUE(made->interrupted);
  ASSERT_TRUE(made->snapshot);
  EXPECT_GE(made->snapshot->taken, at);
}

}  // namespace
}  // namespace hotstack::test
