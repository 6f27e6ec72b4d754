// The real readers of what hotstack writes, and the real writers of what it reads.
#include <fmt/format.h>
#include <gmock/gmock.h>

#include <set>

#include "os/parse.h"
#include "support/compiled.h"
#include "support/hotstack.h"
#include "support/require.h"

namespace hotstack::test {
namespace {

using testing::ContainsRegex;
using testing::HasSubstr;
using testing::Not;

constexpr const char* kFlameGraph = "/usr/share/perl5/Devel/NYTProf/flamegraph.pl";

class OtherTools : public testing::Test {
 protected:
  std::string output_of(const std::string& commands) const {
    return shell(folder, fmt::format("H={}; {}", kHotstack, commands));
  }

  void record_split() const {
    const RunningTarget target("split_lines");
    // A starved target may stand in one function for all of so short a profile.
    ASSERT_TRUE(eventually([&] {
      const Folded folded(
          output_of("$H -n 50 -r 500 -o a.json " + target.id() + "; $H report a.json -f folded"));
      return folded.count("sixty") > 0 && folded.count("thirty") > 0;
    }));
  }

  TempDir folder;
};

TEST_F(OtherTools, PprofSeesTheSameCountsAsFoldedStacks) {
  REQUIRE_PROGRAM("go");
  record_split();
  const Folded folded(output_of("$H report a.json -f folded"));
  const std::string top = output_of("$H report a.json -o a.pb.gz; go tool pprof -top a.pb.gz 2>&1");
  EXPECT_THAT(top, testing::StartsWith("File: split_lines\n"));
  EXPECT_THAT(top, HasSubstr("of 50 total"));
  EXPECT_THAT(top, ContainsRegex(fmt::format(" {} +[0-9.]+% +sixty\n", folded.count("sixty"))));
  EXPECT_THAT(output_of("go tool pprof -top -sample_index=cpu a.pb.gz"), HasSubstr("Type: cpu"));
  EXPECT_THAT(output_of("go tool pprof -top -lines a.pb.gz"), ContainsRegex("sixty .*split.c:5"));
  EXPECT_THAT(output_of("go tool pprof -tags a.pb.gz"),
              ContainsRegex("thread: Total 50[^:]*: split"));
}

TEST_F(OtherTools, PprofShowsInlinedFramesAndNamesAsText) {
  REQUIRE_PROGRAM("go");
  folder.write(
      "in", "#0  get<int> (a=1) at a.h:3\n#1  0x0000000000400020 in e\xff\x1b\x63 () at a.c:9\n");
  const std::string top = output_of("$H report in -o a.pb.gz; go tool pprof -top a.pb.gz");
  EXPECT_THAT(top, HasSubstr("  e\\xff\\x1bc\n"));
  folder.write("in", "#0  0x0000000000400020 in get<int> (a=1) at a.h:3\n#1  main () at a.c:9\n");
  EXPECT_THAT(output_of("$H report in -o a.pb.gz; go tool pprof -top a.pb.gz"),
              HasSubstr("  get<int> (inline)\n"));
}

TEST_F(OtherTools, FlamegraphTakesEveryLineAndDifferences) {
  REQUIRE_MORE(access(kFlameGraph, R_OK) == 0, "flamegraph.pl");
  folder.write("in", "#0  step 2 ()\n#1  a;b ()\n#0  f ()\n#1  a;b ()\n");
  const std::string svg =
      output_of(fmt::format("$H report in -f folded | perl {} 2>&1", kFlameGraph));
  EXPECT_THAT(svg, HasSubstr("<title>a:b (2 samples, 100.00%)"));
  EXPECT_THAT(svg, Not(HasSubstr("Ignored")));
  folder.write("in", "main;f 1\nmain;g 1\n");
  folder.write("after", "main;f 4\n");
  EXPECT_THAT(output_of(fmt::format("$H report --diff in after -f folded | perl {}", kFlameGraph)),
              HasSubstr("<title>f (4 samples, 100.00%; +75.00%)"));
}

TEST_F(OtherTools, JqReadsTheProfileAndWhatItRewritesStillOpens) {
  REQUIRE_PROGRAM("jq");
  record_split();
  EXPECT_EQ(output_of("jq -c '[.version, .samples, ([.threads[].runs.count[]] | add)]' a.json"),
            "[1,50,50]\n");
  EXPECT_EQ(output_of("jq -S . a.json | $H report - -t --lines -f folded"),
            output_of("$H report a.json -t --lines -f folded"));
}

TEST_F(OtherTools, TheManualsScriptPrintsFoldedStacks) {
  REQUIRE_PROGRAM("python3");
  record_split();
  EXPECT_EQ(Folded(output_of("sed -n '/^```python/,/^```$/{/^```/!p}' " HOTSTACK_SOURCE_DIR
                             "/docs/formats.md | python3 - a.json"))
                .stacks,
            Folded(output_of("$H report a.json -f folded")).stacks);
}

TEST_F(OtherTools, PmpLinesAreThoseOfPtPmp) {
  REQUIRE_PROGRAM("pt-pmp");
  std::string dump;
  for (const int tid : {1, 2, 3}) {
    dump += fmt::format(
        "Thread {0} (Thread 0x10 (LWP {0})):\n#0  0x0000000000400010 in {1} ()\n"
        "#1  0x0000000000400020 in main ()\n",
        tid, tid == 1 ? "accept" : "poll");
  }
  folder.write("in", dump);
  EXPECT_EQ(output_of("$H report in -f pmp"), output_of("pt-pmp in | awk '{print $1, $2}'"));
}

TEST_F(OtherTools, GdbAndEuStackGiveTheStacksThatDumpDoes) {
  REQUIRE_PROGRAM("gdb");
  REQUIRE_PROGRAM("eu-stack");
  REQUIRE_ROOT();
  const RunningTarget target("load_lines", {"0", "3"});
  const auto sleepers = [&](const std::string& command) {
    // The frames of the target's own source: tools pick different aliases for those of libc.
    std::multiset<std::string> own;
    for (const auto& [stack, count] : Folded(output_of(command + " --lines -f folded")).stacks) {
      std::string frames = std::to_string(count);
      for (std::string_view rest = stack; !rest.empty();) {
        const std::string_view frame = take_until(rest, ';');
        if (frame.find("(load.c:") != std::string_view::npos) frames.append(" ").append(frame);
      }
      own.insert(frames);
    }
    return own;
  };
  const std::string dump = "$H dump " + target.id();
  const auto expected = sleepers(dump);
  ASSERT_THAT(expected, testing::Contains(ContainsRegex("^3 .*load.c")));
  const std::string gdb = "DEBUGINFOD_URLS= gdb -nx -batch -p " + target.id();
  for (const std::string& tool : {gdb + " -ex 'thread apply all bt'",
                                  gdb + " -ex 'set width 50' -ex 'thread apply all bt full'",
                                  "DEBUGINFOD_URLS= eu-stack -v -b -p " + target.id()}) {
    EXPECT_EQ(sleepers(tool + " 2>&1 | $H report -"), expected) << tool;
  }
}

}  // namespace
}  // namespace hotstack::test
