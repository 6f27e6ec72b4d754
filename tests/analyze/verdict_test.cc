// The edges of the verdict. tests/e2e_findings has it on real processes.
#include <gmock/gmock.h>

#include <random>
#include <set>

#include "analyze/analyze.h"
#include "support/made_profile.h"

namespace hotstack::test {
namespace {

using testing::AllOf;
using testing::ContainsRegex;
using testing::HasSubstr;
using testing::StartsWith;

TEST(Verdict, KeepsToThreeSentencesAndItsLengthWhateverTheNames) {
  std::mt19937 random(3);
  for (int round = 0; round < 500; ++round) {
    std::string text = "Blocked: ";
    for (size_t pieces = random() % 900; pieces > 0; --pieces) {
      constexpr std::string_view kPieces[] = {"a", "name", "<", ">", " ", "é", "😀", "::"};
      text += random() % 200 == 0 ? ". " : kPieces[random() % std::size(kPieces)];
    }
    const std::string fitted = fit_verdict(text);
    EXPECT_LE(fitted.size(), Verdict::kLongest);
    EXPECT_THAT(fitted,
                AllOf(StartsWith("Blocked: "), testing::Not(ContainsRegex("\\. .*\\. .*\\. "))));
    EXPECT_EQ(std::ranges::count(fitted, '\xc3'), std::ranges::count(fitted, '\xa9'))
        << "half of an é";
  }
}

TEST(Verdict, NamesTheCallerOfAFunctionThatOnlyWaits) {
  const auto verdict_on = [](const std::string& stack) {
    MadeProfile made;
    made.thread(100, "db");
    made.add(stack, 200, ThreadState::sleeping, StackEnd::root, {"epoll_wait", {3}});
    return diagnose(made.profile).verdict.text;
  };
  EXPECT_THAT(verdict_on("main;SyncRepWaitForLSN;WaitLatch;WaitEventSetWait"),
              HasSubstr(" in WaitEventSetWait under SyncRepWaitForLSN "));
  EXPECT_THAT(verdict_on("main;wait_for_standby"), HasSubstr(" in wait_for_standby waits "));
}

// Threads wait for random mutexes. A deadlock must be found exactly if the owners form a cycle.
TEST(WaitGraph, FindsADeadlockExactlyWhereThereIsACycle) {
  constexpr size_t kThreads = 12;
  std::mt19937 random(5);
  for (int round = 0; round < 300; ++round) {
    MadeProfile made;
    std::vector<size_t> owners(kThreads);
    for (size_t i = 0; i < kThreads; ++i) {
      owners[i] = random() % (kThreads * 3 / 2);
      const auto tid = static_cast<pid_t>(100 + i);
      made.thread(tid, "t");
      if (owners[i] >= kThreads) {
        made.add("main;sleep", 200, ThreadState::sleeping);
        continue;
      }
      const uint64_t mutex = 0x1000 + 64 * owners[i];
      made.add("main;pthread_mutex_lock", 200, ThreadState::sleeping, StackEnd::root,
               {"futex", {mutex, 128, 2}});
      made.profile.processes[0].facts.mutex_waits.push_back(
          {.tid = tid, .mutex = mutex, .owner = static_cast<pid_t>(100 + owners[i])});
    }
    std::set<pid_t> in_cycles;
    for (size_t i = 0; i < kThreads; ++i) {
      size_t at = i;
      for (size_t step = 0; step < kThreads && at < kThreads; ++step) at = owners[at];
      if (at < kThreads) in_cycles.insert(static_cast<pid_t>(100 + at));
    }
    std::set<pid_t> found;
    for (const Finding& finding : analyze(made.profile)) {
      if (finding.kind == FindingKind::deadlock)
        found.insert(finding.tids.begin(), finding.tids.end());
    }
    EXPECT_EQ(found, in_cycles) << "in round " << round;
  }
}

TEST(WaitGraph, ALongChainKeepsItsStartAndItsCause) {
  MadeProfile made;
  for (pid_t tid = 100; tid < 140; ++tid) {
    const uint64_t mutex = 64 * static_cast<uint64_t>(tid);
    made.thread(tid, "t").add("main;step@a.c:1;pthread_mutex_lock", 200, ThreadState::sleeping,
                              StackEnd::root, {"futex", {mutex, 128, 2}});
    made.profile.processes[0].facts.mutex_waits.push_back(
        {.tid = tid, .mutex = mutex, .owner = tid + 1});
  }
  made.thread(140, "last").add("main;culprit@a.c:9", 200);
  EXPECT_THAT(
      diagnose(made.profile).verdict.text,
      ContainsRegex("^Blocked: thread 100 .* through [0-9]+ more .* spins in culprit .a.c:9."));
}

TEST(Verdict, AThreadThatWaitsForACpuWhereItWakesDoesNotSpin) {
  MadeProfile made;
  for (int i = 0; i < 20; ++i) {
    made.add("main;serve;usleep", 9, ThreadState::running, StackEnd::root, {"clock_nanosleep"})
        .add("main;serve", 1);
  }
  for (auto& run : made.profile.threads[0].runs) run.cpu_time /= 10;
  EXPECT_THAT(analyze(made.profile), testing::IsEmpty());
}

TEST(Verdict, PollingInsideAWaitIsNoSpin) {
  for (const char* wait : {"PMPI_Recv;opal_progress", "cudaStreamSynchronize;poll_device",
                           "gomp_team_barrier_wait_end"}) {
    const Diagnosis diagnosis =
        diagnose(MadeProfile().add(std::string("main;step@a.c:4;") + wait, 300).profile);
    EXPECT_EQ(diagnosis.verdict.state, Verdict::State::unclear);
    EXPECT_THAT(diagnosis.verdict.text,
                AllOf(HasSubstr("waits, by polling"), HasSubstr("in step (a.c:4)")));
  }
}

TEST(Verdict, InlinedCallsLeaveALoopSteady) {
  MadeProfile made;
  made.add("main;loop;+load", 100).add("main;loop", 100).add("main;loop;+compare", 100);
  EXPECT_THAT(analyze(made.profile).at(0).facts,
              testing::Contains(Finding::Fact{"shape", "steady"}));
}

TEST(Verdict, CodeThatMovesOnIsBusy) {
  MadeProfile made;
  for (int pass = 0; pass < 100; ++pass) made.add("main;compile;pass" + std::to_string(pass), 3);
  EXPECT_EQ(diagnose(made.profile).verdict.state, Verdict::State::busy);
}

TEST(Verdict, AWorkerWhoseFuturesAreWrittenOutIsNoSpinner) {
  const auto state_with = [](const std::string& wait, bool has_timer) {
    MadeProfile made;
    made.add("run;count", 500).thread(2, "main");
    for (uint64_t i = 0; i < 50; ++i) {
      made.add("main;" + wait, 10, ThreadState::sleeping, StackEnd::root, {"futex", {i}});
      made.profile.threads.back().runs.back().bytes_written = 40;
    }
    if (has_timer) {
      made.thread(3, "timer");
      made.add("run;tick", 500, ThreadState::sleeping, StackEnd::root, {"nanosleep"});
      made.profile.threads.back().runs.back().cpu_time = std::chrono::milliseconds(1);
    }
    for (auto& run : made.profile.threads[0].runs) run.cpu_time = run.period * run.count;
    made.profile.frames.annotate([&](Frame& frame) {
      frame.kind = frame_kind("java");
      if (frame.function == wait) frame.role = FrameRole::runtime;
    });
    return diagnose(made.profile).verdict.state;
  };
  EXPECT_NE(state_with("FutureTask.get", true), Verdict::State::trouble);
  EXPECT_EQ(state_with("Latch.await", true), Verdict::State::trouble);
  EXPECT_NE(state_with("Latch.await", false), Verdict::State::trouble);
}

TEST(Verdict, ACollectedHeapThatOnlyFillsIsNoGrowth) {
  const auto findings_with = [](Garbage garbage, uint64_t step) {
    MadeProfile made;
    made.add("main;allocate", 500, ThreadState::sleeping);
    for (uint64_t i = 0; i < 50; ++i) {
      const std::chrono::milliseconds time(100 * i);
      made.profile.processes[0].facts.usage.push_back(
          {.time = time, .memory = (10 << 20) + i * step, .cpu_time = time});
    }
    made.profile.frames.annotate([&](Frame& frame) { frame.garbage = garbage; });
    return analyze(made.profile).size();
  };
  EXPECT_EQ(findings_with(Garbage::none, 200 << 10), 1);
  EXPECT_EQ(findings_with(Garbage::some_mebibytes, 200 << 10), 0);
  EXPECT_EQ(findings_with(Garbage::some_mebibytes, 1 << 20), 1);
  EXPECT_EQ(findings_with(Garbage::any, 1 << 20), 0);
}

}  // namespace
}  // namespace hotstack::test
