#include <gmock/gmock.h>
#include <sys/stat.h>

#include <set>

#include "e2e_runtimes/recorded.h"
#include "support/compiled.h"
#include "support/require.h"

namespace hotstack::test::bash {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using Calls = std::vector<std::string>;

constexpr FrameKind kBashKind = frame_kind("bash");
const std::string kSystemBash = "/bin/bash";

std::string call(const std::string& function, const std::string& file = "job.sh") {
  return function + ":" + std::to_string(marked_line("bash/" + file, function));
}

class Job {
 public:
  Job(const std::string& program, const std::string& way)
      : child_({program, program_source("bash/job.sh"), way, made_fifo()}) {
    child_.await();
  }

  const Child& child() const { return child_; }
  std::string id() const { return child_.id(); }

 private:
  std::string made_fifo() {
    std::string path = folder_ / "fifo";
    EXPECT_EQ(mkfifo(path.c_str(), 0600), 0);
    return path;
  }

  TempDir folder_;
  Child child_;
};

Calls calls_of(const std::string& pid) {
  const Recorded dump({"dump", pid});
  EXPECT_THAT(dump.warnings(), IsEmpty());
  EXPECT_EQ(dump.complete_samples(), 1);
  return dump.stacks.at(0).lines(kBashKind);
}

class EachBash : public testing::TestWithParam<std::string> {
 protected:
  void SetUp() override {
    if (!GetParam().empty()) REQUIRE_RUNTIME("bash-" + GetParam(), "bash");
  }
  static std::string program() {
    return GetParam().empty() ? kSystemBash : runtime_program("bash-" + GetParam(), "bash");
  }
};

TEST_P(EachBash, EachSubshellHasTheLineAtWhichItWaits) {
  const Job job(program(), "nested");
  const Recorded dump({"dump", "--children", job.id()});
  std::set<Calls> seen;
  for (const SeenStack& stack : dump.stacks) seen.insert(stack.lines(kBashKind));
  const Calls substituting{call("main"), call("nested")};
  const Calls grouping = substituting + Calls{call("relay")};
  const Calls piping = grouping + Calls{call("gather")};
  EXPECT_EQ(seen, (std::set{{}, substituting, grouping, piping, piping + Calls{call("fetch")}}));
  EXPECT_THAT(dump.warnings(), IsEmpty());
}

TEST_P(EachBash, ASubstitutionOfSeveralLinesGivesNone) {
  Child shell(
      {program(), "-c", "exec 3>&1\nx=$(\n :\n\n echo $BASHPID >&3\n read -r\n :\n)\nexit"});
  const std::string subshell = shell.read_line();
  await_settled(std::stoi(subshell));
  EXPECT_THAT(calls_of(subshell), ElementsAre("main:0"));
  EXPECT_THAT(calls_of(shell.id()), ElementsAre(testing::MatchesRegex("main:[2-8]")));
}

INSTANTIATE_TEST_SUITE_P(Bash, EachBash, testing::Values("", "5.0", "5.1"), [](const auto& test) {
  return test.param.empty() ? "System" : "5_" + test.param.substr(2);
});

TEST(Bash, ASourcedFileHasItsOwnLines) {
  const Job job(kSystemBash, "sourced");
  EXPECT_THAT(calls_of(job.id()),
              ElementsAre(call("main"), call("sourced"), call("source", "library.sh"),
                          call("listen", "library.sh")));
}

TEST(Bash, CommandsFromAnArgumentHaveLinesToo) {
  Child shell({kSystemBash, "-c", "rest() {\n echo ready\n read -r\n}\n\nrest\nexit"});
  shell.await();
  EXPECT_THAT(calls_of(shell.id()), ElementsAre("main:6", "rest:3"));
}

TEST(Bash, AShellThatWaitsForItsNextCommandHasNoCalls) {
  Child shell({kSystemBash});
  shell.send("echo ready\n");
  shell.await();
  EXPECT_THAT(calls_of(shell.id()), IsEmpty());
}

TEST(Bash, TheVerdictLeadsFromTheScriptsLineToTheCommand) {
  const Job job(kSystemBash, "nested");
  const std::string report = run_hotstack({job.id(), "-d", "2"}).out;
  const std::string verdict = report.substr(0, report.find("\n\n"));
  EXPECT_THAT(verdict, HasSubstr("job.sh:" + std::to_string(marked_line("bash/job.sh", "nested"))));
}

TEST(Bash, TheVerdictLeadsThroughACommandSubstitution) {
  Child shell(
      {kSystemBash, "-c",
       "list() {\n sh -c 'echo ready >&3; exec cat'\n echo\n}\nexec 3>&1\nx=$(list)\nexit"});
  shell.await();
  EXPECT_THAT(run_hotstack({shell.id(), "-d", "2"}).out,
              testing::ContainsRegex("^[^\n]* in list .[a-z]+:2., which waits for its child cat"));
}

TEST(Bash, ATrapOfSeveralLinesGivesNone) {
  Child shell({kSystemBash, "-c", "\n\ntrap '\necho ready\nread -r' USR1\nkill -USR1 $$\nexit"});
  shell.await();
  EXPECT_THAT(calls_of(shell.id()), ElementsAre("main:0"));
}

TEST(Bash, ASpinningScriptHasOnlyTrueCallsWithOrWithoutAStop) {
  const Job job(kSystemBash, "spin");
  const Calls whole{call("main"), call("spin"), call("step")};
  for (const Arguments& options : {Arguments{}, Arguments{"--no-stop"}}) {
    record_until(job.child(), 100, options, [&](const Recorded& recorded) {
      bool reached = false;
      for (const SeenStack& stack : recorded.stacks) {
        Calls calls = stack.lines(kBashKind);
        // Without a stop, so short a call as `step` is seldom confirmed.
        reached = reached || calls.size() >= whole.size() - options.size();
        EXPECT_LE(calls.size(), whole.size());
        for (size_t i = 0; i < std::min(calls.size(), whole.size()); ++i) {
          // Between two commands the innermost has no line, and without a stop none has.
          const std::string lineless = whole[i].substr(0, whole[i].find(':')) + ":0";
          EXPECT_TRUE(calls[i] == whole[i] || calls[i] == lineless) << calls[i];
        }
      }
      return reached;
    });
  }
}

TEST(Bash, IsReadFromACoreFile) {
  REQUIRE_PROGRAM("gcore");
  const Job job(kSystemBash, "nested");
  const TempDir folder;
  shell(folder, "gcore -o core " + job.id());
  const Recorded dump({"dump", "--core", folder / ("core." + job.id())});
  EXPECT_THAT(dump.stacks.at(0).lines(kBashKind), ElementsAre(call("main"), call("nested")));
}

}  // namespace
}  // namespace hotstack::test::bash
