#include <gmock/gmock.h>
#include <sys/syscall.h>

#include "e2e/forbid.h"
#include "support/on_cpu.h"
#include "support/require.h"
#include "support/watching.h"

namespace hotstack::test {
namespace {

using testing::ElementsAre;
using testing::Gt;
using testing::HasSubstr;

bool perf_events_allowed() {
  return geteuid() == 0 || std::stoi(*read_file("/proc/sys/kernel/perf_event_paranoid")) <= 2;
}

Outcome unstopped(const Child& target, const Arguments& arguments) {
  Outcome outcome = with_a_cpu(target, [&] {
    return run_hotstack(arguments + Arguments{target.id(), "--no-stop"});
  });
  EXPECT_EQ(outcome.status, 0) << outcome.err;
  return outcome;
}

TEST(NoStop, NeverCallsPtraceAndLeavesLargeReadsWhole) {
  REQUIRE(perf_events_allowed(), "needs perf events");
  RunningTarget target("big_reads");
  const Outcome outcome =
      Child({kHotstack, target.id(), "--no-stop", "-n", "300", "-r", "300", "-f", "folded"},
            forbid(SYS_ptrace, SECCOMP_RET_KILL_PROCESS))
          .finish();
  EXPECT_EQ(outcome.err, "");
  EXPECT_GT(Folded(outcome.out).count("reader;compute"), 0U) << outcome.out;
  EXPECT_EQ(Folded(outcome.out).count("main"), 300U) << outcome.out;
  EXPECT_THAT(ask_counts(target), ElementsAre(Gt(0), 0, 0));
}

TEST(NoStop, GoesThroughTheSameUnwinder) {
  REQUIRE(perf_events_allowed(), "needs perf events");
  for (const auto& [shape, frames] : {std::pair{"plain", "main;plain;inner;stay"},
                                      {"signal", "main;signalled;faulty"},
                                      {"alloca", "main;with_alloca;stay"},
                                      {"recursion", "main;recurse"},
                                      {"vdso", "main;vdso"}}) {
    const RunningTarget target("shapes", {shape, "spin"});
    EXPECT_EQ(Folded(unstopped(target, {"-n", "10", "-f", "folded"}).out).count(frames), 10U)
        << shape;
    EXPECT_EQ(Folded(unstopped(target, {"dump", "-f", "folded"}).out).count(frames), 1U) << shape;
  }
}

TEST(NoStop, AStackBeyondThePerfCopyIsCutAndSaysWhy) {
  REQUIRE(perf_events_allowed(), "needs perf events");
  const RunningTarget target("shapes", {"huge", "spin"});
  const Folded profile(unstopped(target, {"dump", "-f", "folded"}).out);
  EXPECT_EQ(profile.count("[truncated];huge;stay"), 1U) << profile;
  const Outcome outcome = unstopped(target, {"dump"});
  EXPECT_THAT(outcome.out, HasSubstr("was not stopped"));
  EXPECT_THAT(outcome.err, HasSubstr("63 KB"));
}

TEST(NoStop, WithLittleLockedMemoryADeepStackIsCutSoonerAndSaysWhy) {
  REQUIRE(perf_events_allowed(), "needs perf events");
  const RunningTarget target("shapes", {"huge", "spin"});
  const Outcome outcome = with_a_cpu(target, [&] {
    return Child({kHotstack, target.id(), "--no-stop", "-n", "10", "-f", "folded"},
                 forbid_rings_over(100 << 10))
        .finish();
  });
  EXPECT_EQ(Folded(outcome.out).count("[truncated];huge;stay"), 10U) << outcome.out;
  EXPECT_THAT(outcome.err, HasSubstr("raise kernel.perf_event_mlock_kb"));
}

TEST(NoStop, ShowsAKnownSplit) {
  REQUIRE(perf_events_allowed(), "needs perf events");
  const RunningTarget target("split");
  const Folded profile = folded_on_cpu(target, 6000, {"--no-stop", "-r", "3000"});
  EXPECT_NEAR(profile.share("sixty"), 0.6, 0.1) << profile;
  EXPECT_NEAR(profile.share("ten"), 0.1, 0.07) << profile;
}

TEST(NoStop, WithoutPerfEventsRunningThreadsAreCountedWithTheReason) {
  const RunningTarget target("load", {"1", "1"});
  const Outcome outcome = Child({kHotstack, target.id(), "--no-stop", "-n", "5", "-f", "folded"},
                                forbid(SYS_perf_event_open))
                              .finish();
  EXPECT_EQ(outcome.status, 0);
  EXPECT_THAT(outcome.err, HasSubstr("counted without a stack: perf events are not allowed"));
  EXPECT_EQ(Folded(outcome.out).count("[truncated];[no stack]"), 5U) << outcome.out;
  EXPECT_EQ(Folded(outcome.out).count("sleeper"), 5U) << outcome.out;
}

TEST(NoStop, WithNoStackAtAllTheStatusIsOne) {
  const RunningTarget target("split");
  const Outcome outcome =
      Child({kHotstack, "dump", target.id(), "--no-stop"}, forbid(SYS_perf_event_open)).finish();
  EXPECT_EQ(outcome.status, 1);
  EXPECT_THAT(outcome.err, HasSubstr("perf events are not allowed"));
}

TEST(Doctor, WithNeitherPtraceNorPerfEventsPromisesOnlySleepers) {
  for (const auto& [how, status] : {std::pair{"spin", 1}, {"sleep", 0}}) {
    const RunningTarget target("shapes", {"plain", how});
    const Outcome outcome = Child({kHotstack, "doctor", target.id()}, [] {
                              forbid(SYS_ptrace)();
                              forbid(SYS_perf_event_open)();
                            }).finish();
    EXPECT_EQ(outcome.status, status) << outcome.out;
    EXPECT_THAT(outcome.out, testing::HasSubstr("Only threads that are asleep"));
  }
}

}  // namespace
}  // namespace hotstack::test
