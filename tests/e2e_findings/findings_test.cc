// Each finding on a real process, and then its healthy look-alike.
#include <gmock/gmock.h>
#include <sys/syscall.h>

#include <csignal>

#include "scene.h"
#include "support/own_cgroup.h"
#include "support/require.h"
#include "support/temp_dir.h"

namespace hotstack::test {
namespace {

using testing::AllOf;
using testing::ContainsRegex;
using testing::HasSubstr;
using testing::Not;
using testing::StartsWith;

TEST(Spin, InOnePlaceStaysPut) {
  const Scene scene("spin_in_place");
  EXPECT_THAT(
      findings_of_busy(scene),
      AllOf(StartsWith("Spinning: thread " + scene.id()),
            ContainsRegex(
                "in user code and never left spin_in_place .troubled.c:[0-9]+.. No input")));
}

TEST(Spin, OverCallsIsPlacedInTheirCaller) {
  const Scene scene("spin_over_calls");
  EXPECT_THAT(findings_of_busy(scene),
              ContainsRegex("never left spin_over_calls .* most often in compute"));
}

TEST(Spin, OnASystemCallIsKernelTime) {
  const Scene scene("spin_in_kernel");
  EXPECT_THAT(findings_of_busy(scene),
              ContainsRegex("% of it in the kernel .read., and never left spin_in_kernel"));
}

TEST(Spin, InEndlessRecursionKeepsGrowing) {
  const Scene scene("spin_deeper");
  EXPECT_THAT(findings_of_busy(scene), ContainsRegex("never left descend .* recurses ever deeper"));
}

TEST(Spin, OfAnEventLoopThatGetsNoDataSaysSo) {
  const Scene scene("event_loop", "at its end");
  EXPECT_THAT(findings_in(report_of({"-r", "500", "-d", "2", scene.id()})),
              StartsWith("Spinning: "));
}

TEST(Spin, IsNotAServerAtFullLoad) {
  const Scene scene("event_loop");
  EXPECT_THAT(report_of({"-r", "500", "-d", "2", scene.id()}),
              AllOf(StartsWith("Busy, and getting on: "), Not(HasSubstr("Spinning"))));
}

TEST(Spin, IsNotWorkBetweenRests) {
  const Scene scene("work_and_rest");
  EXPECT_EQ(findings_of({scene.id()}), "");
}

class DeadlockOf : public testing::TestWithParam<const char*> {};
INSTANTIATE_TEST_SUITE_P(Mutexes, DeadlockOf,
                         testing::Values("plain", "recursive", "robust", "without-main"));

TEST_P(DeadlockOf, ShowsInADumpWithBothStacks) {
  const Scene scene("deadlock", GetParam());
  ASSERT_TRUE(await_sleepers(scene.id(), SYS_futex, 2));
  const std::string report = report_of({"dump", scene.id()});
  EXPECT_THAT(
      verdict_in(report),
      AllOf(ContainsRegex(
                "\"payer\" in lock_both .troubled.c:[0-9]+. holds accounts and wants ledger"),
            ContainsRegex(
                "\"auditor\" in lock_both .troubled.c:[0-9]+. holds ledger and wants accounts")));
  EXPECT_THAT(report, ContainsRegex("Deadlock: the stacks.* pay .* audit .*Waiting:"));
}

TEST(Deadlock, IsFoundWithoutSymbols) {
  Child child({kTroubled + "_stripped", "deadlock"});
  child.await();
  EXPECT_THAT(findings_in(report_of({"-n", "10", child.id()})), StartsWith("Deadlock: "));
}

TEST(Deadlock, InAPidNamespaceHasBothIds) {
  REQUIRE_ROOT();
  Child child({"unshare", "--pid", "--fork", kTroubled, "deadlock"});
  child.await();
  EXPECT_THAT(findings_in(report_of({"-n", "10", "--children", child.id()})),
              ContainsRegex("\"payer\" .2 in the pid namespace. of process [0-9]+ in lock_both"));
}

TEST(Deadlock, OnOneself) {
  const Scene scene("relock");
  EXPECT_THAT(findings_of({scene.id()}),
              ContainsRegex("in take_accounts .* which it holds itself"));
  EXPECT_THAT(report_of({"dump", scene.id()}), HasSubstr("Possible deadlock: "));
}

TEST(Deadlock, OnADeadOwner) {
  const Scene scene("dead_owner");
  EXPECT_THAT(findings_of({scene.id()}), ContainsRegex("whose owner, thread [0-9]+, is gone"));
}

TEST(Deadlock, IsNotACycleThatWillTimeOut) {
  const Scene scene("deadlock", "timed");
  EXPECT_THAT(findings_of({scene.id()}), AllOf(StartsWith("Blocked: "), Not(HasSubstr("eadlock"))));
}

TEST(Deadlock, IsNotALongHoldByALiveThread) {
  const Scene scene("long_hold");
  const std::string report = report_of({"-d", "1.2", scene.id()});
  EXPECT_THAT(verdict_in(report),
              ContainsRegex("^Blocked: 4 threads .* wait for accounts, held by main thread"));
  EXPECT_THAT(report, HasSubstr(", held by thread " + scene.id() + ")"));
}

TEST(Contention, ShowsASleepingHoldersStack) {
  const Scene scene("contention");
  const std::string report = report_of({"-d", "1.2", scene.id()});
  EXPECT_THAT(findings_in(report),
              ContainsRegex("^Contention: [0-9]+ threads .* in contend .* holder is most "
                            "often in write_under_lock .* on a timer"));
  EXPECT_THAT(report, ContainsRegex("  holder  worker.* write_under_lock .*  waiter  worker"));
}

TEST(Contention, ShowsARunningHoldersStack) {
  const Scene scene("contention", "computing");
  EXPECT_THAT(findings_of_busy(scene),
              ContainsRegex("^Contention: .* holder is most often in compute"));
}

TEST(Contention, IsNotAnIdlePoolOrALockThatIsSeldomBusy) {
  const Scene idle("idle_pool");
  const Scene followers("leader_follower_pool");
  const Scene light("light_locking");
  const Scene listening("listening_pool");
  EXPECT_EQ(findings_of({idle.id(), followers.id(), light.id(), listening.id()}), "");
}

TEST(StuckFork, AfterVforkIsSeenFromEitherSideAndHoldsTheParentInDState) {
  const Scene scene("stuck_vfork");
  const std::string opening = "Stuck fork: process " + scene.detail + ", a child of " + scene.id();
  EXPECT_THAT(findings_of({scene.id()}),
              AllOf(StartsWith(opening), HasSubstr("waits for that exec in stuck_vfork"),
                    ContainsRegex(
                        "Uninterruptible: .* D state for at least .*, in vfork, at the kernel's")));
  EXPECT_THAT(findings_of({scene.detail}), AllOf(StartsWith(opening), HasSubstr(" child_setup ")));
}

TEST(StuckFork, BehindAPipeShowsTheParentsStack) {
  const Scene scene("spawn_program");
  EXPECT_THAT(report_of({"-d", "1.2", "--children", scene.id()}),
              ContainsRegex("Stuck fork: the stacks.* child_setup .*  parent  .* spawn_program "));
}

TEST(StuckFork, IsNotAWorkerNorABusySpawner) {
  const Scene prefork("prefork");
  const Scene collector("collect_result");
  const Scene spawner("quick_vforks");
  EXPECT_EQ(findings_of({"--children", prefork.id(), collector.id(), spawner.id()}), "");
}

TEST(Uninterruptible, OnADeadFileServerNamesTheFileAndMount) {
  REQUIRE(geteuid() == 0 && access("/dev/fuse", W_OK) == 0, "needs root and /dev/fuse");
  const TempDir folder;
  const Scene scene("dead_mount", folder.path());
  ASSERT_TRUE(await_sleepers(scene.id(), SYS_openat, 1));
  const std::string report = report_of({"-d", "0.5", scene.id()});
  EXPECT_THAT(findings_in(report), HasSubstr("in openat on " + folder / "data, mount " +
                                             folder.path() + " of type fuse, at the kernel's "));
  EXPECT_THAT(report,
              ContainsRegex("uninterruptible .D state. in openat, wchan .*fuse_[a-z_]+ +.kernel."));
}

TEST(Stopped, ProcessIsToldWithItsRemedyUntilItGoesOn) {
  const Scene scene("work_and_rest");
  stop_process(scene.pid());
  EXPECT_THAT(findings_in(report_of({"dump", scene.id()})),
              "Stopped: process " + scene.id() +
                  " \"troubled\" is stopped by a signal. `kill -CONT " + scene.id() +
                  "` lets it go on.");
  scene.signal(SIGCONT);
  EXPECT_EQ(findings_in(report_of({"dump", scene.id()})), "");
}

TEST(Frozen, CgroupIsCalledFrozenAndNothingElse) {
  const OwnCgroup cgroup("freezer");
  REQUIRE(cgroup.set("freezer.state", "THAWED", "cgroup.freeze", "0"), "needs a cgroup freezer");
  const Scene scene("idle_pool", "", cgroup.joiner());
  ASSERT_TRUE(await_sleepers(scene.id(), SYS_futex, 8));
  cgroup.set("freezer.state", "FROZEN", "cgroup.freeze", "1");
  const std::string findings = findings_of({scene.id()});
  cgroup.set("freezer.state", "THAWED", "cgroup.freeze", "0");
  EXPECT_THAT(findings, AllOf(StartsWith("Frozen: process " + scene.id()), Not(HasSubstr("\n"))));
  EXPECT_EQ(findings_in(report_of({"dump", scene.id()})), "");
}

TEST(Limit, OnOpenFilesIsToldOnlyWhenNear) {
  const Scene near("open_files", "96");
  EXPECT_THAT(report_of({"dump", near.id()}),
              HasSubstr("has 96 open files, of the 100 that ulimit -n allows"));
  const Scene far("open_files", "60");
  EXPECT_EQ(findings_in(report_of({"dump", far.id()})), "");
}

TEST(Limit, OnThreadsIsToldOnlyWhenNear) {
  const OwnCgroup cgroup("pids");
  REQUIRE(cgroup.set("pids.max", "40", "pids.max", "40"), "needs the pids controller");
  const Scene scene("idle_pool", "19", cgroup.joiner());
  EXPECT_EQ(findings_in(report_of({"dump", scene.id()})), "");
  cgroup.set("pids.max", "20", "pids.max", "20");
  EXPECT_THAT(report_of({"dump", scene.id()}),
              ContainsRegex("At a limit: .* has 20 threads, of the 20 that /"));
}

TEST(Limit, OnThreadsCountsNoneOfHotstacksOwn) {
  const OwnCgroup cgroup("pids");
  REQUIRE(cgroup.set("pids.max", "200", "pids.max", "200"), "needs the pids controller");
  const Scene scene("idle_pool", "177", cgroup.joiner());
  const Arguments inside = {kHotstack, "-n", "30", scene.id()};
  EXPECT_EQ(findings_in(Child(inside, cgroup.joiner()).finish().out), "");
  cgroup.set("pids.max", "181", "pids.max", "181");
  EXPECT_THAT(Child(inside, cgroup.joiner()).finish().err,
              HasSubstr("raise the limit on processes"));
}

TEST(Limit, OnMemoryIsNamedBesideALeak) {
  const OwnCgroup cgroup("memory");
  REQUIRE(cgroup.set("memory.limit_in_bytes", "1G", "memory.max", "1G"),
          "needs the memory controller");
  const Scene scene("leak", "", cgroup.joiner());
  EXPECT_THAT(report_of({"-d", "2.5", scene.id()}),
              ContainsRegex("At that rate, the 1.0+ GiB that /.* away"));
}

TEST(Limit, OnMemoryCountsNoFileCache) {
  const OwnCgroup cgroup("memory");
  REQUIRE(cgroup.set("memory.limit_in_bytes", "64M", "memory.max", "64M"),
          "needs the memory controller");
  {
    const Scene full("hold_memory", "59", cgroup.joiner());
    EXPECT_THAT(report_of({"dump", full.id()}),
                ContainsRegex("Near a limit: .* of memory, of the 64.0 MiB"));
  }
  // The folder for temporary files may itself be in memory.
  const std::string file = HOTSTACK_BUILD_DIR "/cached-" + std::to_string(getpid());
  const Scene cached("fill_cache", file, cgroup.joiner());
  EXPECT_EQ(findings_in(report_of({"dump", cached.id()})), "");
  unlink(file.c_str());
}

TEST(Limit, OnCpuIsToldOnlyWhenItThrottles) {
  const OwnCgroup cgroup("cpu");
  REQUIRE(cgroup.set("cpu.cfs_quota_us", "5000", "cpu.max", "5000"), "needs the cpu controller");
  const Scene idle("idle_pool", "", cgroup.joiner());
  EXPECT_EQ(findings_of({idle.id()}), "");
  const Scene busy("spin_in_place", "", cgroup.joiner());
  EXPECT_THAT(findings_of({busy.id()}),
              ContainsRegex("Throttled: .* quota of 0.05 CPU and was held back"));
}

TEST(MemoryGrowth, ShowsTheStackThatFaultsRatherThanTheHotOne) {
  REQUIRE_ROOT();
  const Scene scene("leak");
  EXPECT_THAT(
      report_of({"-d", "2.5", scene.id()}),
      ContainsRegex(
          "Memory growth: process .* grew steadily .* in touch .*Memory growth: the stacks\n"
          "  [0-9]+% of the (page faults|memory that stays)  troubled.* remember "));
}

TEST(MemoryGrowth, IsNotMemoryThatIsGivenBackOrMerelyLarge) {
  const Scene churn("churn");
  const Scene large("hold_memory", "100");
  EXPECT_THAT(findings_of({churn.id(), large.id()}), Not(HasSubstr("Memory")));
}

#ifdef SYS_poll
constexpr int kPollCall = SYS_poll;
#else
constexpr int kPollCall = SYS_ppoll;
#endif

TEST(Waits, EachThreadSaysWhatItWaitsFor) {
  const TempDir folder;
  const Scene scene("waits", folder.path());
  for (const long call : {SYS_clock_nanosleep, SYS_read, SYS_recvfrom, kPollCall, SYS_accept,
                          SYS_openat, SYS_flock, SYS_wait4}) {
    ASSERT_TRUE(await_sleepers(scene.id(), call, 1));
  }
  ASSERT_TRUE(await_sleepers(scene.id(), SYS_futex, 4));
  const std::string server = "127.0.0.1:" + scene.detail;
  const std::pair<std::string, std::string> expected[] = {
      {"on_timer", "on a timer"},
      {"on_pipe", "to read from a pipe .pipe:"},
      {"on_socket", "to read from a socket .TCP 127.0.0.1:[0-9]+ to " + server},
      {"on_poll", "on a socket .TCP 127.0.0.1:[0-9]+ to " + server},
      {"on_accept", "for a connection .TCP " + server},
      {"on_fifo", "to open a file ." + folder / "fifo"},
      {"on_flock", "on a file lock ." + folder / "held.lock"},
      {"on_semaphore", "on a (semaphore|futex)"},  // only debug symbols name its frame
      {"troubled", "for a thread to end .[0-9]+"},
      {"on_child", "for a child process"},
      {"take_accounts", "on a lock .accounts, held by thread " + scene.id()},
      {"await_job", "on a condition variable"}};
  for (const Arguments& how :
       {Arguments{"dump", scene.id()}, {"-d", "0.5", "--top", "0", scene.id()}}) {
    const std::string report = report_of(how);
    EXPECT_EQ(findings_in(report), "");
    for (const auto& [thread, words] : expected) {
      EXPECT_THAT(report, ContainsRegex(std::string(thread).append(" .[0-9]+.  ").append(words)));
    }
  }
}

}  // namespace
}  // namespace hotstack::test
