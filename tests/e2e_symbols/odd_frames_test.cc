#include "arch/machine.h"
#include "e2e_symbols/built_target.h"

namespace hotstack::test {
namespace {

using OddFrames = BuiltTarget;

TEST_F(OddFrames, ANullCallAndAPaddedFrameKeepTheirCallers) {
  build("gcc -O2 -fno-omit-frame-pointer -pthread $PROGRAMS/odd_frames.c -o app");
  start();
  const Folded folded(record().out);
  EXPECT_EQ(folded.count("main;calls_null"), 5U) << folded;
  EXPECT_EQ(folded.count("run;padded;pause"), 5U) << folded;
  EXPECT_EQ(folded.count("[truncated]"), 0U) << folded;
}

TEST_F(OddFrames, AFunctionThatGccSplitAndJoinedAgainIsOneFrame) {
  Child reader({"sh", "-c", "echo ready; exec cat"});
  reader.await();
  const std::string stack = run_hotstack({"dump", reader.id(), "-f", "folded"}).out;
  EXPECT_THAT(stack,
              testing::AllOf(testing::ContainsRegex(";read[ ;]"), Not(HasSubstr("read;read"))));
}

TEST_F(OddFrames, ASampleOnTheWayBackFromAHandlerHasTheInterruptedStack) {
  REQUIRE_ROOT();
  build("gcc -O1 $PROGRAMS/stale_frames.c -o app");
  start("./app sigreturn");
  for (const Arguments& options : {Arguments{}, {"--no-stop"}, {"--always-stop"}}) {
    const Folded folded(record(options + Arguments{"-n", "500", "-r", "1000"}).out);
    // The kernel restores the stack pointer just before the program counter. Perf's timer can come
    // in between, and its copy then lacks the signal's frame, so that the stack can only be cut.
    const std::string back = by_machine(true, false) ? "__restore_rt" : "__kernel_rt_sigreturn";
    const std::string torn = "[truncated];" + back;
    const bool always_stops = options == Arguments{"--always-stop"};
    const uint64_t cut = folded.stacks.contains(torn) && !always_stops ? folded.stacks.at(torn) : 0;
    EXPECT_LT(cut, 25U) << folded;
    EXPECT_EQ(folded.count("main;notify_for_ever") + folded.count("[kernel]") + cut, folded.total())
        << folded;
    for (const auto& [stack, count] : folded.stacks) {
      if (stack.find(back) == std::string::npos || stack == torn) continue;
      EXPECT_THAT(stack, testing::ContainsRegex("notify_for_ever;(kill[^;]*;)?" + back));
    }
  }
}

TEST_F(OddFrames, ASleeperBelowAllocaHasNoFrameOfACallThatHasReturned) {
  REQUIRE_PROGRAM("musl-gcc");
  for (const std::string compiler :
       {"gcc -O0", "gcc -O1 -fno-omit-frame-pointer", "gcc -O2", "musl-gcc -O2 -static"}) {
    build(compiler + " $PROGRAMS/stale_frames.c -o app");
    for (const std::string kind : {"alloca", "printf", "pointer"}) {
      start("./app " + kind);
      const Folded folded(record({"--no-inline"}).out);
      EXPECT_EQ(folded.count("main;dispatch;sleeps_below_room") +
                    folded.count("[truncated];sleeps_below_room"),
                5U)
          << compiler << folded;
    }
  }
}

using OddPrograms = BuiltTarget;

TEST_F(OddPrograms, CodeThatWasMovedToAnonymousMemoryKeepsItsNames) {
  for (const std::string flags : {"-pie", "-no-pie"}) {
    build("gcc -O2 " + flags + " $PROGRAMS/moves_code.c -o app");
    start();
    const Folded folded(record().out);
    EXPECT_EQ(folded.count("main;rests;pause"), 5U) << flags << folded;
  }
}

TEST_F(OddPrograms, OneThatIsStartedByALinkBearsTheLinksName) {
  build("gcc -O2 -s $PROGRAMS/chain.c -o check-data; ln -s check-data server");
  start("./server");
  EXPECT_THAT(record().out, testing::AllOf(HasSubstr("server+0x"), Not(HasSubstr("check-data"))));
}

using NewerElfutils = BuiltTarget;

TEST_F(NewerElfutils, GivesLinesAndInlinedCalls) {
  REQUIRE_RUNTIME("elfutils", "eu-stack");
  const std::string tool = runtime_program("elfutils", "eu-stack");
  const std::string libraries = tool.substr(0, tool.rfind("/bin/")) + "/lib/";
  build("gcc -O2 -g $PROGRAMS/chain.c -o app");
  start();
  const Outcome outcome = record(
      {"--lines"}, {"env", "LD_PRELOAD=" + libraries + "libelf.so.1 " + libraries + "libdw.so.1"});
  EXPECT_THAT(outcome.out, testing::ContainsRegex("outer .[^;]*chain.c:[0-9]+.;middle "));
  EXPECT_EQ(outcome.err, "");
}

}  // namespace
}  // namespace hotstack::test
