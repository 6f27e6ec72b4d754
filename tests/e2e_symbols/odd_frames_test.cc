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
  EXPECT_THAT(stack, testing::AllOf(HasSubstr(";read "), Not(HasSubstr("read;read"))));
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
