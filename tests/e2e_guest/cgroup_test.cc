// hotstack inside the target's cgroup, as after `docker exec`.
#include <gmock/gmock.h>

#include <csignal>

#include "e2e_guest/sampling.h"
#include "support/hotstack.h"
#include "support/own_cgroup.h"
#include "support/require.h"
#include "support/temp_dir.h"

namespace hotstack::test {
namespace {

using testing::AllOf;
using testing::HasSubstr;
using testing::Not;

const std::string kTenant = target_path("tenant");

class SharedMemory : public testing::Test {
 protected:
  void SetUp() override { REQUIRE(limit_to(uint64_t{1} << 30), "needs the memory controller"); }

  bool limit_to(uint64_t bytes) const {
    return cgroup_.set("memory.limit_in_bytes", std::to_string(bytes), "memory.max",
                       std::to_string(bytes));
  }
  void leave_mebibytes(uint64_t spare) const {
    ASSERT_TRUE(limit_to(cgroup_.read("memory.usage_in_bytes", "memory.current") + (spare << 20)));
  }
  uint64_t kills() const {
    return cgroup_.read("memory.oom_control", "memory.events", "oom_kill ");
  }
  Outcome inside(const Arguments& arguments) const {
    return Child(Arguments{kHotstack} + arguments, cgroup_.joiner()).finish();
  }

  const OwnCgroup cgroup_{"memory"};
};

TEST_F(SharedMemory, TooLittleIsRefusedWithTheWayFromTheHost) {
  Child target({kTenant, "1", "0"}, cgroup_.joiner());
  target.await();
  leave_mebibytes(4);
  const TempDir folder;
  for (const Arguments& way : {Arguments{"record"}, {"dump"}, {"watch", "--dir", folder.path()}}) {
    const Outcome outcome = inside(way + Arguments{target.id()});
    EXPECT_EQ(outcome.status, 1);
    EXPECT_THAT(outcome.err, AllOf(HasSubstr("memory."), HasSubstr("cgroup: run `sudo ")));
  }
  EXPECT_EQ(kills(), 0U);
  EXPECT_EQ(run_hotstack({"dump", target.id()}).status, 0);
}

TEST_F(SharedMemory, ALittleStillGivesNamedStacks) {
  Child target({kTenant, "1", "2"}, cgroup_.joiner());
  target.await();
  leave_mebibytes(10);
  const Outcome outcome = inside({target.id(), "-n", "20", "-f", "folded"});
  EXPECT_EQ(Folded(outcome.out).count("doze"), 40U) << outcome.err;
  EXPECT_EQ(kills(), 0U);
}

TEST_F(SharedMemory, ALargeSymbolTableGivesNamesWithoutItsIndex) {
  REQUIRE_PROGRAM("node");
  const Arguments node = {"node", "-e", "setTimeout(() => {}, 1e6); console.log('ready')"};
  // Its files are then cached at somebody else's expense.
  Child(node).await();
  Child target(node, cgroup_.joiner());
  target.await();
  leave_mebibytes(16);
  const Outcome outcome = inside({"dump", target.id(), "-f", "folded"});
  EXPECT_THAT(outcome.err, HasSubstr("left unread to save memory"));
  EXPECT_GT(Folded(outcome.out).count("uv_run"), 0U) << outcome.out;
  EXPECT_EQ(kills(), 0U);
}

TEST_F(SharedMemory, ATargetThatGrowsEndsTheSamplingAndTheResultIsWritten) {
  Child target({kTenant, "0", "1"}, cgroup_.joiner());
  target.await();
  leave_mebibytes(16);
  Child profiler({kHotstack, target.id(), "-d", "0", "-f", "folded"}, cgroup_.joiner());
  await_sampling(profiler.pid());
  target.send("hold 12800\n");
  const Outcome outcome = profiler.finish();
  EXPECT_THAT(outcome.err, HasSubstr("ended early"));
  EXPECT_GT(Folded(outcome.out).count("main"), 0U);
  EXPECT_EQ(target.await("done"), "12800");
}

TEST_F(SharedMemory, ALimitThatTheTargetDoesNotShareRefusesNothing) {
  const RunningTarget target("tenant", {"0", "1"});
  leave_mebibytes(5);
  EXPECT_THAT(inside({"dump", target.id()}).err, Not(HasSubstr("shares cgroup")));
}

class SharedTasks : public testing::Test {
 protected:
  void SetUp() override { REQUIRE(leave(1000), "needs the pids controller"); }

  bool leave(uint64_t spare) const {
    const std::string most = std::to_string(cgroup_.read("pids.current", "pids.current") + spare);
    return cgroup_.set("pids.max", most, "pids.max", most);
  }

  const OwnCgroup cgroup_{"pids"};
};

TEST_F(SharedTasks, TooFewAreRefusedWithTheWayFromTheHost) {
  Child target({kTenant, "1", "0"}, cgroup_.joiner());
  target.await();
  leave(8);
  for (const Arguments& way : {Arguments{target.id()}, {"--", "true"}}) {
    const Outcome outcome = Child(Arguments{kHotstack} + way, cgroup_.joiner()).finish();
    EXPECT_EQ(outcome.status, 1);
    EXPECT_THAT(outcome.err, AllOf(HasSubstr("pids.max"), HasSubstr("cgroup: run `sudo ")));
  }
  EXPECT_EQ(cgroup_.read("pids.events", "pids.events", "max "), 0U);
}

TEST_F(SharedTasks, HalfAreLeftForTheTargetsForks) {
  Child target({kTenant, "8", "0"}, cgroup_.joiner());
  target.await();
  leave(16);
  Child profiler({kHotstack, target.id(), "-d", "0", "-f", "folded"}, cgroup_.joiner());
  await_sampling(profiler.pid());
  for (int round = 0; round < 20; ++round) {
    target.send("fork 8\n");
    ASSERT_EQ(target.await("done"), "0");
  }
  profiler.signal(SIGINT);
  EXPECT_GT(Folded(profiler.finish().out).count("toil"), 0U);
}

std::string oom_score_of(pid_t pid) { return proc_text(pid, "oom_score_adj"); }

TEST(OomKiller, TakesHotstackFirst) {
  const RunningTarget target("tenant", {"0", "1"});
  const Child profiler({kHotstack, target.id(), "-d", "0"});
  EXPECT_EQ(oom_score_of(await_sampling(profiler.pid())), "1000\n");
  EXPECT_EQ(oom_score_of(profiler.pid()), "1000\n");
}

TEST(OomKiller, TakesAReaderOfProfilesFirstToo) {
  for (const std::string command : {"report", "explain"}) {
    const Child reader({kHotstack, command, "-"});
    EXPECT_TRUE(eventually([&] { return oom_score_of(reader.pid()) == "1000\n"; })) << command;
  }
}

TEST(OomKiller, SparesACommandAndTheFrontThatStandsForIt) {
  const TempDir folder;
  for (const Arguments& way : {Arguments{"record"}, {"watch", "--dir", folder.path()}}) {
    const Child profiler(Arguments{kHotstack} + way + Arguments{"--", kTenant, "0", "0"});
    const pid_t worker = await_sampling(profiler.pid());
    EXPECT_EQ(oom_score_of(worker), "1000\n");
    EXPECT_EQ(oom_score_of(profiler.pid()), oom_score_of(getpid()));
    EXPECT_EQ(oom_score_of(children_of(worker).at(0)), oom_score_of(getpid()));
  }
}

}  // namespace
}  // namespace hotstack::test
