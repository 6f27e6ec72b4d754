#include <gmock/gmock.h>

#include "support/compiled.h"
#include "support/hotstack.h"
#include "support/require.h"

namespace hotstack::test {
namespace {

using testing::AllOf;
using testing::HasSubstr;

TEST(Verbose, SaysWhatWasTriedAndChangesNoOutput) {
  const RunningTarget target("shapes", {"plain", "sleep"});
  const Outcome plain = run_hotstack({"dump", target.id(), "-f", "folded"});
  const Outcome told = run_hotstack({"dump", target.id(), "-f", "folded", "-v"});
  EXPECT_EQ(told.out, plain.out);
  const auto of_files = AllOf(testing::ContainsRegex("targets/shapes: [^\n]*: taken"),
                              HasSubstr("debug file /usr/lib/debug/.build-id/"));
  EXPECT_THAT(told.err, AllOf(of_files, HasSubstr("thread " + target.id() + ": read through")));
  EXPECT_THAT(plain.err, testing::Not(HasSubstr("taken")));
  EXPECT_THAT(run_hotstack({"doctor", target.id(), "--verbose"}).err, of_files);
  EXPECT_THAT(run({kHotstack, "report", "-v", "-"}, "main;work 3\n").err,
              HasSubstr("as folded stacks: 3 samples"));
}

TEST(Verbose, NamesTheFileThatStandsInForACores) {
  const TempDir folder;
  shell(folder, "tar -x -f $PROGRAMS/../corefile/stored/" HOTSTACK_MACHINE ".tar.xz");
  EXPECT_THAT(
      run_hotstack({"dump", "-v", "--core", folder / "nothing/core"}).err,
      AllOf(HasSubstr("/program cannot be opened"), HasSubstr("nothing/./program matches")));
}

TEST(Verbose, SaysThatThereIsNoPerfMap) {
  REQUIRE_PROGRAM("node");
  const Outcome outcome = run_hotstack({"-v", "--", "node", program_source("node/wasm.js"), "300"});
  EXPECT_THAT(outcome.err, testing::ContainsRegex("perf map /tmp/perf-[0-9]+.map: "));
}

}  // namespace
}  // namespace hotstack::test
