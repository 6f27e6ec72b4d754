// The edges of each finding. tests/e2e_findings has them on real processes.
#include "analyze/analyze.h"

#include <gmock/gmock.h>

#include "analyze/stacks/waits.h"
#include "analyze/words.h"
#include "support/made_profile.h"

namespace hotstack::test {
namespace {

using namespace std::chrono_literals;
using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using enum ThreadState;

std::vector<std::string> told(const MadeProfile& made) {
  std::vector<std::string> texts;
  for (const Finding& finding : analyze(made.profile)) texts.push_back(finding.text);
  return texts;
}

ProcessFacts& facts_of(MadeProfile& made) { return made.profile.processes.back().facts; }

void add_lock_waiter(MadeProfile& made, pid_t tid, uint64_t mutex, pid_t owner,
                     const std::string& leaf = "pthread_mutex_lock") {
  made.thread(tid, "t").add("main;pay@bank.c:9;" + leaf, 200, sleeping, StackEnd::root,
                            {"futex", {mutex, 128, 2}});
  facts_of(made).mutex_waits.push_back({.tid = tid, .mutex = mutex, .owner = owner});
}

MadeProfile with_memory(const std::function<int(int)>& mebibytes_at) {
  MadeProfile made;
  made.add("main", 500, sleeping);
  for (int i = 0; i < 50; ++i) {
    facts_of(made).usage.push_back({100ms * i, static_cast<uint64_t>(mebibytes_at(i)) << 20});
  }
  return made;
}

TEST(Spin, LoopIsTheDeepestFrameThatEverySampleHas) {
  MadeProfile made;
  made.add("main;loop@a.c:7;hot", 300)
      .add("main;loop@a.c:8;rare", 1)
      .add("main;loop@a.c:7;hot", 199);
  EXPECT_THAT(told(made),
              ElementsAre("Spinning: thread 100 \"app\" used 100% of a CPU in user code and "
                          "never left loop (a.c:7), where it is most often in hot."));
}

TEST(Spin, CutStacksDoNotHideTheLoop) {
  MadeProfile made;
  made.add("main;loop;f", 50).add("g", 2, running, StackEnd::no_unwind_info).add("main;loop;g", 50);
  EXPECT_THAT(told(made), ElementsAre(HasSubstr("never left loop")));
}

TEST(Spin, StartUpIsSetAsideAndSaidToBe) {
  MadeProfile made;
  made.add("_start;__dl_start", 2).add("_start;main;loop", 200);
  EXPECT_THAT(told(made), ElementsAre(HasSubstr("after 20 ms, never left loop.")));
}

TEST(Spin, ThreadOnACrowdedCpuStillSpins) {
  MadeProfile made;
  made.add("main", 101).profile.threads[0].runs[0].cpu_time = 300ms;
  EXPECT_THAT(told(made), ElementsAre(HasSubstr("never rested, got 30% of a CPU")));
}

TEST(Spin, ThatBeganLateIsToldOnceItFillsHalfTheProfile) {
  EXPECT_THAT(told(MadeProfile().add("main;idle", 100, sleeping).add("main;loop", 301)),
              ElementsAre(HasSubstr("for the last 3.0 s")));
  EXPECT_THAT(told(MadeProfile().add("main;idle", 300, sleeping).add("main;loop", 150)), IsEmpty());
}

TEST(Spin, ThreadsInOneLoopAreOneFinding) {
  MadeProfile made;
  for (int i = 0; i < 64; ++i) made.thread(100 + i, "w" + std::to_string(i)).add("start;loop", 100);
  EXPECT_THAT(told(made), ElementsAre(HasSubstr("64 threads \"w{0..63}\" (100-163)")));
}

TEST(Spin, RecursionThatGoesUpAndDownIsNotGrowing) {
  MadeProfile made;
  for (int i = 0; i < 100; ++i) {
    std::string stack = "main";
    for (int depth = 0; depth <= i * 7 % 40; ++depth) stack += ";fib";
    made.add(stack, 1);
  }
  EXPECT_THAT(told(made), ElementsAre(testing::EndsWith("never left fib.")));
}

TEST(Spin, NeedsMoreThanASnapshotOrText) {
  EXPECT_THAT(told(MadeProfile().add("main", 1)), IsEmpty());
  EXPECT_THAT(told(MadeProfile().add("main", 500, unknown)), IsEmpty());
}

TEST(Deadlock, NamesTheCycleAndCountsThoseBehindIt) {
  MadeProfile made;
  add_lock_waiter(made, 100, 0xa0, 102);
  add_lock_waiter(made, 101, 0xa0, 102);
  add_lock_waiter(made, 102, 0xb0, 103);
  add_lock_waiter(made, 103, 0xc0, 101);
  const std::vector<Finding> findings = analyze(made.profile);
  ASSERT_EQ(findings.size(), 1);
  EXPECT_THAT(findings[0].tids, ElementsAre(102, 103, 101));
  ASSERT_EQ(findings[0].stacks.size(), 3);
  EXPECT_EQ(findings[0].stacks[0].role, "waits for lock 0xb0, held by 103");
  EXPECT_THAT(
      findings[0].text,
      AllOf(HasSubstr("thread 102 \"t\" in pay (bank.c:9) holds lock 0xa0 and wants lock 0xb0"),
            HasSubstr("1 more thread is stuck behind them")));
}

TEST(Deadlock, ChainThatEndsInALiveThreadIsOnlyBlocked) {
  MadeProfile made;
  add_lock_waiter(made, 100, 0xa0, 101);
  add_lock_waiter(made, 101, 0xb0, 102);
  made.thread(102, "t").add("main;sleep", 200, sleeping);
  EXPECT_THAT(
      told(made),
      ElementsAre(testing::ContainsRegex("^Blocked: thread 100 .* thread 102 .* is asleep")));
}

TEST(Deadlock, MemoryThatOnlyLooksLikeAMutexIsNone) {
  MadeProfile made;
  add_lock_waiter(made, 100, 0xa0, 100, "sem_wait");
  EXPECT_THAT(told(made), IsEmpty());
}

TEST(Uninterruptible, NamesTheCallFileMountAndWchan) {
  MadeProfile made;
  made.add("main;load@a.c:3;__read", 200, uninterruptible, StackEnd::root,
           {"read", {4}, "rpc_wait"});
  facts_of(made).objects = {{100, "read", 4, 100ms, 100ms, ObjectKind::file, "/n/x", "/n", "nfs4"}};
  EXPECT_THAT(told(made),
              ElementsAre(HasSubstr(
                  "has been in D state for at least 2.0 s, in read on /n/x, mount /n of "
                  "type nfs4, at the kernel's rpc_wait. The program is in load (a.c:3).")));
}

TEST(Uninterruptible, ManyShortWaitsForADiskAreNone) {
  MadeProfile made;
  Thread& thread = made.add("main;fsync", 1, uninterruptible).profile.threads[0];
  auto again = thread.runs[0];
  again.cpu_time = 20us;
  for (again.start = 10ms; again.start < 2s; again.start += 10ms) thread.append(again);
  EXPECT_THAT(told(made), IsEmpty());
}

TEST(Uninterruptible, CoversAThreadThatAlsoBurnsCpuInTheKernel) {
  MadeProfile made;
  for (int i = 0; i < 20; ++i) {
    made.add("main;close", 5, uninterruptible, StackEnd::root, {"close"})
        .add("", 5, running, StackEnd::in_kernel);
  }
  EXPECT_THAT(told(made), ElementsAre(HasSubstr("D state for at least 2.0 s, in close")));
}

TEST(Stopped, BriefStopIsNoneAndAPastOneIsToldAsPast) {
  EXPECT_THAT(told(MadeProfile().add("main", 5, stopped).add("main", 200, sleeping)), IsEmpty());
  EXPECT_THAT(told(MadeProfile().add("main", 150, stopped).add("main", 200, sleeping)),
              ElementsAre("Stopped: process 100 \"app\" was stopped by a signal for 1.5 s."));
}

TEST(Limit, OfACgroupIsToldOnceForAllItsProcesses) {
  MadeProfile made;
  facts_of(made).limits = {{Resource::threads, {}, 95, 100, "/job"}};
  made.profile.processes.push_back(made.profile.processes[0]);
  EXPECT_THAT(told(made), ElementsAre(HasSubstr("has 95 threads, of the 100 that /job allows")));
}

TEST(MemoryGrowth, MustBeSteady) {
  EXPECT_THAT(told(with_memory([](int i) { return 100 + i; })),
              ElementsAre(HasSubstr("from 100 MiB to 149 MiB in 4.9 s, 10.0 MiB a second")));
  EXPECT_THAT(told(with_memory([](int i) { return 100 + std::min(i, 30); })), IsEmpty());
  EXPECT_THAT(told(with_memory([](int i) { return i < 25 ? 100 : 900; })), IsEmpty());
  EXPECT_THAT(told(with_memory([](int i) { return 100 + i % 17 * 10; })), IsEmpty());
  EXPECT_THAT(told(with_memory([](int i) { return 100000 + i; })), IsEmpty());
}

TEST(MemoryGrowth, ShowsInReadingsThatAreFewAndUneven) {
  MadeProfile made = with_memory([](int i) { return 100 + std::min(i, 48); });
  std::vector<Usage>& usage = facts_of(made).usage;
  std::erase_if(usage, [](const Usage& one) { return one.time > 2900ms && one.time < 4800ms; });
  EXPECT_THAT(told(made), ElementsAre(HasSubstr("from 100 MiB to 148 MiB")));
}

TEST(MemoryGrowth, WithoutStacksOfFaultsClaimsNoPlace) {
  MadeProfile made = with_memory([](int i) { return 100 + i; });
  made.profile.threads[0].runs[0].page_faults = 9000;
  EXPECT_THAT(told(made),
              ElementsAre(HasSubstr("thread 100 \"app\", but no perf event caught one")));
}

TEST(Waits, ReusedDescriptorIsNotNamedAfterItsLaterUse) {
  MadeProfile made;
  const KernelCall read{"read", {4}};
  made.add("a", 10, sleeping, StackEnd::root, read)
      .add("b", 10)
      .add("c", 10, sleeping, StackEnd::root, read);
  facts_of(made).objects = {{100, "read", 4, 250ms, 250ms, ObjectKind::pipe, "pipe:[7]"}};
  Waits waits(made.profile);
  const Thread& thread = made.profile.threads[0];
  EXPECT_EQ(waits.of(thread, thread.runs[0]).words(), "to read from a descriptor (fd 4)");
  EXPECT_EQ(waits.of(thread, thread.runs[2]).words(), "to read from a pipe (pipe:[7])");
}

TEST(Waits, TextFromADebuggerIsReadByItsFrames) {
  MadeProfile made;
  made.add("main;___pthread_cond_wait;__futex_abstimed_wait_common", 1, unknown);
  const Thread& thread = made.profile.threads[0];
  EXPECT_EQ(Waits(made.profile).of(thread, thread.runs[0]).words(), "on a condition variable");
}

TEST(Words, ThreadNamesThatDifferInANumberAreJoined) {
  const Thread threads[] = {
      {.name = "main"}, {.name = "io-1-rx"}, {.name = "io-2-rx"}, {.name = "io-7-rx"}};
  EXPECT_EQ(thread_names({threads, threads + 1, threads + 2, threads + 3}), "io-{1..2,7}-rx, main");
}

}  // namespace
}  // namespace hotstack::test
