// What sparing a thread leaves of its stacks.
#include <regex>
#include <thread>

#include "e2e_harm/rights.h"
#include "support/own_cgroup.h"

namespace hotstack::test {
namespace {

using testing::HasSubstr;
using testing::Not;

class Stacks : public WithRights {
 protected:
  static Sampled sample(const Child& target, const Arguments& more = {}) {
    return sample_with(GetParam(), Arguments{target.id(), "-n", "60"} + more);
  }
};

TEST_P(Stacks, OfASpinnerAreWholeHoweverDeep) {
  for (const auto& [shape, frames] :
       {std::pair{"plain", "main;plain;inner;stay"}, {"huge", "huge;huge;stay"}}) {
    const RunningTarget target("shapes", {shape, "spin"});
    const Sampled sampled = sample(target);
    EXPECT_EQ(sampled.running.count(frames), 60U) << sampled.running;
    EXPECT_THAT(sampled.warnings, Not(HasSubstr(" stack")));
    const Outcome dump = run(hotstack() + Arguments{"dump", target.id(), "-f", "folded"});
    EXPECT_EQ(Folded(dump.out).count(frames), 1U) << dump.out << dump.err;
  }
}

TEST_P(Stacks, OfASpinnerHaveItsLanguagesFrames) {
  Child target({"/usr/bin/python3", "-uc",
                "def inner(n): return sum(i * i for i in range(n))\n"
                "def outer():\n while True: inner(500)\n"
                "print('ready'); outer()"});
  target.await();
  const Folded running = sample(target).running;
  EXPECT_EQ(running.count("Py_RunMain"), 60U) << running;
  EXPECT_GE(running.count("outer (<string>)"), 58U) << running;
}

TEST_P(Stacks, OfASpinnerThatALockHasMadeRealTimeAreWhole) {
  const RunningTarget target("odd_threads", {"boosted"});
  const Outcome dump = run(hotstack() + Arguments{"dump", target.id(), "-f", "folded"});
  EXPECT_EQ(Folded(dump.out).count("main;stuck"), 1U) << dump.out << dump.err;
}

TEST_P(Stacks, OfASpinnerBesideAnEventLoopAreWhole) {
  const RunningTarget target("touchy", {"quiet"});
  const Sampled sampled = sample(target);
  EXPECT_GE(sampled.running.count("compute"), 58U) << sampled.running << sampled.warnings;
}

// Until it is seen to wait for events, a loop cannot be told from one that makes blocking sends.
TEST_P(Stacks, OfAnEventLoopAndOfAWriterOfFilesAreWhole) {
  for (const auto& [program, kind] : {std::pair{"event_loop", "bursts"}, {"cuttable", "file"}}) {
    const RunningTarget target(program, {kind});
    const Sampled sampled = sample(target, {"-n", "300", "-r", "300"});
    EXPECT_GT(sampled.running.total(), 0U);
    EXPECT_LT(sampled.running.share("[truncated]"), 0.05) << sampled.running << sampled.warnings;
  }
}

TEST_P(Stacks, OfASparedThreadComeFromPerfEventsOrFromTheCommandThatIsGiven) {
  for (const auto& [program, kind] : {std::pair{"touchy", "winch"}, {"touchy_tracer", "attach"}}) {
    const RunningTarget target(program, {kind});
    const Sampled sampled = sample(target);
    EXPECT_GE(sampled.running.total(), 30U);
    if (has_perf_events(GetParam())) {
      EXPECT_GT(sampled.running.share("compute"), 0.8) << sampled.running;
      continue;
    }
    EXPECT_EQ(sampled.running.share("[truncated]"), 1) << sampled.running;
    std::smatch advice;
    ASSERT_TRUE(std::regex_search(sampled.warnings, advice,
                                  std::regex("without a stack.*: hotstack (\\S+) (\\d+)\n")))
        << sampled.warnings;
    EXPECT_GT(sample_with(GetParam(), {advice[1], advice[2], "-n", "60"}).running.count("compute"),
              0U);
  }
}

INSTANTIATE_FOR_ALL_RIGHTS(Stacks);

class Shares : public WithRights {};

// The thread is stopped in its own code and spared in its call, if it is stopped at all.
TEST_P(Shares, AreTheTrueOnesThoughMethodsAreMixed) {
  const RunningTarget target("cuttable", {"getrandom"});
  const Sampled sampled = sample_with(GetParam(), {target.id(), "-n", "2000", "-r", "500"});
  const Folded& running = sampled.running;
  EXPECT_GE(running.total(), 1990U);
  if (GetParam() == "all") {
    EXPECT_NEAR(running.share("make_call"), 1.0 / 3, 0.06) << running;
    return;
  }
  EXPECT_THAT(sampled.warnings, HasSubstr("--always-stop"));
  // Without either, it is not stopped again once a stop has met its call.
  if (GetParam() == "neither") return;
  EXPECT_NEAR(running.share("[kernel]"), 1.0 / 3, 0.06) << running;
  EXPECT_NEAR(running.share("compute"), 2.0 / 3, 0.06) << running;
}

TEST_P(Shares, OfThreadsThatQueueForOneCpuInsideTheirCallsHaveNoSleep) {
  const Arguments command = {"taskset", "-c", "0", target_path("cuttable"), "getrandom"};
  Child one(command);
  Child other(command);
  one.await();
  other.await();
  const Sampled sampled = sample_with(GetParam(), {one.id(), other.id(), "-n", "100"});
  EXPECT_GE(sampled.running.total(), 190U) << sampled.running;
}

TEST_P(Shares, AreTrueOrSaidNotToBeWhereHotstackMayNotUseTheThreadsCpu) {
  REQUIRE(std::thread::hardware_concurrency() >= 2, "needs two CPUs");
  const OwnCgroup cpuset("cpuset");
  cpuset.set("cpuset.mems", "0", "cpuset.mems", "0");
  REQUIRE(cpuset.set("cpuset.cpus", "0", "cpuset.cpus", "0"), "needs a cpuset of its own");
  Child target({"taskset", "-c", "1", target_path("alternate")});
  target.await();
  Child profiler(
      hotstack() + Arguments{target.id(), "--cpu", "-f", "folded", "-n", "500", "-r", "500"},
      cpuset.joiner());
  const Outcome outcome = profiler.finish();
  if (has_perf_events(GetParam())) {
    EXPECT_GT(Folded(outcome.out).share("work"), 0.8) << outcome.out;
  } else {
    EXPECT_THAT(outcome.err, HasSubstr("may not run on CPU 1"));
  }
}

INSTANTIATE_FOR_ALL_RIGHTS(Shares);

}  // namespace
}  // namespace hotstack::test
