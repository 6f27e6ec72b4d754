#include <gmock/gmock.h>

#include "support/hotstack.h"
#include "support/require.h"
#include "support/temp_dir.h"

namespace hotstack::test {
namespace {

using testing::HasSubstr;
using testing::MatchesRegex;
using testing::Not;
using testing::StartsWith;

class Report : public testing::Test {
 protected:
  // Runs a line of the shell in the folder, with hotstack as $H.
  Outcome in_shell(const std::string& line) const {
    return run({"bash", "-c", "cd \"$1\"; H=$2; " + line, "-", folder.path(), kHotstack});
  }

  // Runs it with a terminal for its output.
  Outcome on_terminal(const std::string& line) const {
    return in_shell("H=$H TERM=xterm script -qec '" + line + "' /dev/null");
  }

  static void expect_failure(const Outcome& outcome, int status, const std::string& words) {
    EXPECT_EQ(outcome.status, status) << outcome.err;
    EXPECT_THAT(outcome.err, MatchesRegex("hotstack: [^\n\x1b]*\n"));
    EXPECT_THAT(outcome.err, HasSubstr(words));
    EXPECT_EQ(outcome.out, "");
  }

  TempDir folder;
  const std::string stacks = folder.write("in.folded", "main;a 3\nmain;b 1\n");
};

TEST_F(Report, RendersASavedProfileByteForByteAsItWasLive) {
  const RunningTarget target("load", {"1", "3"});
  const Arguments extensions = {".json.gz", ".txt",   ".folded",         ".svg",
                                ".html",    ".pb.gz", ".speedscope.json"};
  for (const Arguments& view :
       {Arguments{}, Arguments{"-t", "--lines", "--kernel", "--reverse"},
        Arguments{"--cpu", "--no-inline", "--top", "1", "--exclude", "^x$"}}) {
    Arguments live = Arguments{target.id(), "-n", "30", "-r", "300"} + view;
    Arguments again = Arguments{"report", folder / "live.json.gz"} + view;
    for (const std::string& extension : extensions) {
      live = live + Arguments{"-o", folder / ("live" + extension)};
      again = again + Arguments{"-o", folder / ("again" + extension)};
    }
    const Outcome first = run_hotstack(live);
    ASSERT_EQ(first.status, 0) << first.err;
    EXPECT_EQ(run_hotstack(again).err, first.err);
    for (const std::string& extension : extensions) {
      EXPECT_TRUE(folder.read("again" + extension) == folder.read("live" + extension)) << extension;
    }
  }
}

TEST_F(Report, SavedProfileHoldsNeitherEnvironmentNorArguments) {
  const Outcome outcome = in_shell("TOKEN=swordfish $H -n 3 -f json -- sh -c 'sleep 0.3' marlin");
  EXPECT_THAT(outcome.out, HasSubstr("\"threads\""));
  EXPECT_THAT(outcome.out, Not(HasSubstr("swordfish")));
  EXPECT_THAT(outcome.out, Not(HasSubstr("marlin")));
}

TEST_F(Report, MergesFilesOfDifferentKindsAndStandardInput) {
  EXPECT_EQ(in_shell("$H report in.folded -o a.json.gz; printf '#0  a ()\\n#1  main ()\\n' |"
                     "$H report a.json.gz - <(gzip <in.folded) -f folded")
                .out,
            "main;a 7\nmain;b 2\n");
}

TEST_F(Report, DemanglesWhatAnotherToolLeftMangled) {
  folder.write("trace",
               "TID 7:\n"
               "#0  0x1000 _ZN5table5probeEi\n"
               "#1  0x2000 __solver_MOD_relax\n"
               "#2  0x3000 app::main::_$u7b$$u7b$closure$u7d$$u7d$::ha86af84d9cc65291\n"
               "#3  0x4000 _RNvNtCs1234_3app6worker3run\n"
               "#4  0x5000 Object.clone\n");
  const std::string callers = "Object.clone;app::worker::run;app::main::{{closure}};solver::relax;";
  folder.write("overload", callers + "_ZN5table5probeEPKcm 2\n");
  EXPECT_EQ(in_shell("$H report trace overload -f json | $H report - -f folded").out,
            callers + "table::probe 3\n");
}

TEST_F(Report, DemanglingKeepsWhatFollowsASymbol) {
  folder.write("tails", "__call__ (APP_MOD_v2/x.py:3);_Z1fi (a.cc:12);_Z1gv@plt;_Z1hv_[k] 1\n");
  EXPECT_EQ(in_shell("$H report tails --kernel -f folded").out,
            "__call__ (APP_MOD_v2/x.py:3);f (a.cc:12);g@plt;h_[k] 1\n");
}

TEST_F(Report, ASymbolThatTakesForeverStaysMangledAndCostsNoOtherName) {
  // It binds 62^10 lifetimes, in a part that is counted through and not printed.
  const std::string endless = "_RNvMINvC1a1fFGzzzzzzzzzz_EuEu1g";
  folder.write("odd", "_Z1av;" + endless + ";_Z1bv 1\n");
  EXPECT_EQ(in_shell("$H report odd -f folded").out, "a;" + endless + ";b 1\n");
}

TEST_F(Report, ShowsADifferenceFromABase) {
  folder.write("after", "main;a 1\nmain;c 1\n");
  EXPECT_EQ(in_shell("$H report --diff in.folded after -f folded").out,
            "main;a 3 1\nmain;b 1 0\nmain;c 0 1\n");
  EXPECT_THAT(in_shell("$H report --diff in.folded after").out, HasSubstr("Grew\n"));
}

TEST_F(Report, SaysWhyAViewLeavesNothing) {
  EXPECT_THAT(in_shell("$H report in.folded --cpu").err,
              HasSubstr("does not tell running from waiting"));
  EXPECT_THAT(in_shell("$H report in.folded --include z").err, HasSubstr("no sample is left"));
}

TEST_F(Report, WrongUsageIsOneLineAndStatus2) {
  const std::vector<std::pair<std::string, std::string>> cases = {
      {"", "say what to sample"},
      {"report", "needs a file"},
      {"report - -", "only once"},
      {"report in.folded --nope", "--nope"},
      {"top 1 -o a.json", "top has no option -o"},
      {"report in.folded --top", "--top needs a value"},
      {"report in.folded --top -1", "--top"},
      {"report in.folded -f png", "'png' is not one of text, folded"},
      {"report in.folded -o a.png", "cannot tell the format of a.png"},
      {"report in.folded -f svg -o a.svg -o b.svg", "-f cannot go with several -o"},
      {"report in.folded --include '('", "--include: '(' is not a regular expression"},
      {"report in.folded --cpu --state waiting", "--cpu means --state running"},
      {"report in.folded --diff in.folded -o a.json", "--diff has no json form"},
      {"--", "needs a program"},
  };
  for (const auto& [words, message] : cases) expect_failure(in_shell("$H " + words), 2, message);
  EXPECT_EQ(in_shell("ls -A").out, "in.folded\n");
}

TEST_F(Report, UnreadableFileIsOneLineAndLeavesTheOldOutput) {
  folder.write("old.svg", "old");
  expect_failure(in_shell("$H report in.folded $'no\\e[2J\\n' -o old.svg"), 1,
                 "cannot read no\\x1b[2J\\x0a: No such file");
  expect_failure(in_shell("$H report . -o old.svg"), 1, "it is a folder");
  expect_failure(in_shell("$H report /dev/zero -o old.svg"), 1, "binary data");
  expect_failure(in_shell("truncate -s 2G big; $H report big -o old.svg"), 1, "more than 1 GiB");
  expect_failure(in_shell("$H report - <&-"), 1, "cannot read standard input");
  EXPECT_EQ(folder.read("old.svg"), "old");
}

TEST_F(Report, OutputIsCheckedBeforeAnyInputIsRead) {
  expect_failure(in_shell("$H report missing -o no/a.svg"), 1, "cannot write no/a.svg");
}

TEST_F(Report, FullDiskOrClosedPipeIsOneLine) {
  expect_failure(in_shell("$H report in.folded >/dev/full"), 1, "No space left");
  expect_failure(in_shell("$H report in.folded >&-"), 1, "cannot write standard output");
  expect_failure(in_shell("exec 3> >(:); wait $!; $H report in.folded >&3"), 1,
                 "its reader has closed it");
  expect_failure(in_shell("ulimit -f 1; $H report in.folded -o a.html"), 1, "File too large");
}

TEST_F(Report, OneFailingOutputDoesNotLoseTheOthers) {
  expect_failure(in_shell("ln -s /dev/full a.svg; $H report in.folded -o a.svg -o b.folded"), 1,
                 "a.svg");
  EXPECT_EQ(folder.read("b.folded"), folder.read("in.folded"));
}

TEST_F(Report, FormatOverridesTheExtensionAndGzCompresses) {
  EXPECT_EQ(in_shell("$H report in.folded -f pmp -o a.svg; cat a.svg").out, "3 a,main\n1 b,main\n");
  EXPECT_EQ(in_shell("$H report in.folded -o a.folded.gz; zcat a.folded.gz").out,
            folder.read("in.folded"));
}

TEST_F(Report, TerminalGetsTextBesideTheFilesAndNoBinary) {
  REQUIRE_PROGRAM("script");
  EXPECT_EQ(in_shell("$H report in.folded -o a.svg").out, "");
  EXPECT_THAT(on_terminal("NO_COLOR= $H report in.folded -o a.svg").out, HasSubstr("\x1b["));
  const std::string plain = on_terminal("NO_COLOR=1 $H report in.folded -o a.svg").out;
  EXPECT_THAT(plain, HasSubstr("75.0%"));
  EXPECT_THAT(plain, Not(HasSubstr("\x1b")));
  EXPECT_THAT(on_terminal("$H report in.folded -f pprof").out,
              StartsWith("hotstack: pprof is not text"));
}

TEST_F(Report, HelpAndVersionWorkEverywhere) {
  for (const std::string command : {"", "record", "dump", "report"}) {
    EXPECT_EQ(in_shell("$H " + command + " --version").out, "hotstack " HOTSTACK_VERSION "\n");
    const Outcome help = in_shell("$H " + command + " --help");
    EXPECT_EQ(help.status, 0);
    EXPECT_THAT(help.out,
                HasSubstr("hotstack " + command + (command.empty() ? "" : " ") + "[OPTIONS]"));
  }
}

}  // namespace
}  // namespace hotstack::test
