#include "profile/process_facts.h"

#include <gtest/gtest.h>

#include "profile/views/window.h"
#include "support/made_profile.h"

namespace hotstack::test {
namespace {

using namespace std::chrono_literals;

TEST(ProcessFacts, StayBoundedAndKeepTheFirstReadingAndEachThreadsLastObject) {
  ProcessFacts facts;
  facts.update({.objects = {{.tid = 1, .name = "sleeper"}}});
  for (int i = 0; i < 20000; ++i) {
    facts.update({.usage = {{100ms * i}}, .objects = {{.tid = 2, .name = std::to_string(i)}}});
  }
  EXPECT_LE(facts.usage.size(), 512);
  for (size_t i = 1; i < facts.usage.size(); ++i) {
    EXPECT_LT(facts.usage[i].time - facts.usage[i - 1].time, 30s);
  }
  EXPECT_EQ(facts.usage.front().time, 0ms);
  EXPECT_EQ(facts.usage.back().time, 100ms * 19999);
  EXPECT_LE(facts.objects.size(), 16384);
  EXPECT_EQ(facts.objects.front().name, "sleeper");
  EXPECT_EQ(facts.objects.back().name, "19999");
}

TEST(ProcessFacts, KeepTheClosestApproachToALimit) {
  ProcessFacts facts;
  for (const uint64_t used : {5, 95, 20}) facts.update({.limits = {{.used = used, .most = 100}}});
  ASSERT_EQ(facts.limits.size(), 1);
  EXPECT_EQ(facts.limits[0].used, 95);
}

TEST(Window, CutsRunsAndStartsAtZero) {
  MadeProfile made;
  made.thread(101, "gone").add("early", 10).thread(100, "app").add("early", 50).add("late", 100);
  const Profile part = profile_since(made.profile, {.duration = 1s, .ticks = 100});
  ASSERT_EQ(part.threads.size(), 1);
  ASSERT_EQ(part.threads[0].runs.size(), 1);
  const auto& run = part.threads[0].runs[0];
  EXPECT_EQ(run.start, 0s);
  EXPECT_EQ(run.count, 50);
  EXPECT_EQ(run.cpu_time, 500ms);
  EXPECT_EQ(part.stats.duration, 500ms);
  EXPECT_EQ(part.stats.ticks, 50);
}

}  // namespace
}  // namespace hotstack::test
