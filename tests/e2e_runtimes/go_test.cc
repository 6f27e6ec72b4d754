#include <gmock/gmock.h>

#include <algorithm>

#include "e2e_runtimes/recorded.h"
#include "support/require.h"

namespace hotstack::test {
namespace golang {
namespace {

using testing::AllOf;
using testing::ContainsRegex;
using testing::HasSubstr;
using testing::Not;
using testing::StartsWith;

struct Toolchain {
  std::string runtime;  // empty for the one on PATH
  std::string flags;
};

void PrintTo(const Toolchain& one, std::ostream* out) {
  *out << (one.runtime.empty() ? "debian" : one.runtime);
}

class Goroutines : public testing::TestWithParam<Toolchain> {
 protected:
  void SetUp() override {
    const Toolchain& chain = GetParam();
    if (chain.runtime.empty()) {
      REQUIRE_PROGRAM("go");
    } else {
      REQUIRE_RUNTIME(chain.runtime, "go");
    }
    const std::string go = chain.runtime.empty() ? "go" : runtime_program(chain.runtime, "go");
    const Outcome built =
        run({"sh", "-c",
             "GOCACHE=" HOTSTACK_BUILD_DIR "/go-cache CGO_ENABLED=0 \"$0\" build " + chain.flags +
                 " -o \"$1\" " HOTSTACK_SOURCE_DIR "/tests/programs/goroutines.go",
             go, folder_ / "app"});
    ASSERT_EQ(built.status, 0) << built.err;
  }

  // What hotstack prints of a scene.
  std::string report(const std::string& scene, const Arguments& arguments) {
    Child program({folder_ / "app", scene});
    EXPECT_EQ(program.read_line(), "ready");
    const Outcome outcome = run_hotstack(arguments + Arguments{program.id()});
    EXPECT_EQ(outcome.status, 0) << outcome.err;
    EXPECT_THAT(outcome.err, Not(HasSubstr("goroutines")));
    return outcome.out;
  }

  TempDir folder_;
};

INSTANTIATE_TEST_SUITE_P(Builds, Goroutines,
                         testing::Values(Toolchain{"", "-ldflags='-s -w'"},
                                         Toolchain{"go-1.18", "-buildmode=pie -ldflags='-s -w'"},
                                         Toolchain{"go-1.26", "-trimpath"}));

TEST_P(Goroutines, AreListedWithWhatTheyWaitForAndWhereTheyWereCreated) {
  const std::string text = report("idle", {"dump"});
  EXPECT_THAT(text, StartsWith("Idle: it waits for connections on TCP 127.0.0.1:"));
  for (const char* group :
       {" 4 goroutines [^\n]* to receive from a chan int, created in main.main",
        " 1 goroutine [^\n]* to send on a chan int .0x[0-9a-f]+., ",
        " 1 goroutine [^\n]* to receive from a nil channel, ", " 1 goroutine [^\n]* in a select, ",
        " 1 goroutine [^\n]* for a WaitGroup .0x[0-9a-f]+., ",
        " 1 goroutine [^\n]* on a descriptor .TCP 127.0.0.1:[0-9]+., ",
        " 1 goroutine  .1.  on a timer\n", "main.work +goroutines.go:[0-9]+\n"}) {
    EXPECT_THAT(text, ContainsRegex(group));
  }
  EXPECT_THAT(report("idle", {"dump", "--tasks", "-f", "folded"}),
              AllOf(ContainsRegex("main.work;runtime.chanrecv[^\n]* 4\n"),
                    Not(HasSubstr("runtime.schedule"))));
}

TEST_P(Goroutines, ThatBlockEachOtherAreADeadlock) {
  const bool has_symbols = GetParam().flags == "-trimpath";
  const std::string text = report("globals", {"dump"});
  EXPECT_THAT(
      text.substr(0, text.find('\n')),
      AllOf(StartsWith("Possible deadlock: "),
            ContainsRegex(has_symbols ? "main.settle [^;]* holds main.ledger and wants main.rates"
                                      : "main.settle [^;]* holds mutex 0x"),
            HasSubstr("main.reprice")));
  EXPECT_THAT(report("fields", {"-d", "2"}),
              ContainsRegex("^Probable deadlock: goroutine [0-9]+ in main.transfer .*; goroutine"));
}

TEST_P(Goroutines, ThatSendInACircleAreADeadlock) {
  EXPECT_THAT(report("circle", {"dump"}),
              ContainsRegex("^Possible deadlock: [^\n]* a chan main.page[^\n]* in main.parse "));
  EXPECT_THAT(report("gather", {"dump"}),
              ContainsRegex("^Possible deadlock: [^\n]* for a WaitGroup[^\n]* a chan main.page"));
}

TEST_P(Goroutines, OneThatReadsAgainBehindAWriterHoldsItselfUp) {
  EXPECT_THAT(report("again", {"dump"}),
              ContainsRegex("^Possible deadlock: [^\n]*registry..count [^\n]* holds itself"));
}

TEST_P(Goroutines, BehindASleepingHolderAreBlocked) {
  EXPECT_THAT(report("readers", {"-d", "3"}),
              ContainsRegex(
                  "^Blocked: 5 goroutines [^\n]* in main.lookUp [^\n]* probably held by goroutine "
                  "[0-9]+ in main.rewriteRoutes [^\n]*, which sleeps"));
}

TEST_P(Goroutines, OneThatAwaitsThoseThatHaveEndedIsBlocked) {
  EXPECT_THAT(report("undone", {"-d", "2"}),
              ContainsRegex("^Blocked: [^\n]* in main.loadAll [^\n]* have all ended"));
}

TEST_P(Goroutines, ThatNoneWhichCanRunCouldWakeAreStuck) {
  EXPECT_THAT(
      report("unclosed", {"-d", "2"}),
      ContainsRegex("^(Blocked|Probable deadlock): [^\n]* in main.drain [^\n]* a chan int"));
  EXPECT_THAT(report("unanswered", {"-d", "2"}),
              ContainsRegex("^Blocked: [^\n]* in main.awaitReply [^\n]* in a select for good"));
  for (const char* calm : {"timer", "parked"})
    EXPECT_THAT(report(calm, {"-d", "1.5"}), StartsWith("Unclear: "));
  EXPECT_THAT(report("idle", {"-d", "2"}), StartsWith("Idle: "));
}

TEST_P(Goroutines, ThatWaitForAConnectionFromAnEmptyPoolAreBlocked) {
  EXPECT_THAT(report("pool", {"-d", "2"}),
              ContainsRegex("^Blocked: [^\n]*main.loadAccount [^\n]* the pool of database/sql"));
}

TEST_P(Goroutines, ThatWaitForSlotsThatNobodyHasAreBlocked) {
  EXPECT_THAT(
      report("slots", {"-d", "2"}),
      ContainsRegex("^Blocked: 5 goroutines [^\n]* that no other goroutine is seen to use"));
}

TEST_P(Goroutines, OneThatAwaitsOutputThatADaemonKeepsOpenIsBlocked) {
  EXPECT_THAT(report("hook", {"-d", "2"}),
              ContainsRegex("^Blocked: [^\n]*main.runHook [^\n]* has ended[^\n]* cat .pid "));
}

// The runtime offers each file to epoll, which refuses it.
TEST_P(Goroutines, ThatOpenAFileNowAndThenAreNoRetryLoop) {
  EXPECT_THAT(report("status", {"-d", "2"}), StartsWith("Unclear: "));
}

TEST_P(Goroutines, TheOneWhoseRequestGetsNoAnswerIsNamed) {
  EXPECT_THAT(report("request", {"-d", "3"}),
              ContainsRegex("^Blocked: [^\n]* an answer [^\n]* in main.fetchManifest "));
}

TEST_P(Goroutines, ThatPileUpAreALeak) {
  EXPECT_THAT(
      report("leak", {"-d", "3.5"}),
      ContainsRegex(
          "^Task leak: [^\n]* wait to send on a chan int[^\n]* in main.publish [^\n]* created in "
          "main.handleRequest"));
}

TEST_P(Goroutines, OneThatHopsBetweenThreadsSpins) {
  EXPECT_THAT(report("hop", {"-d", "2"}), ContainsRegex("^Spinning: [^\n]* never left main.hop"));
  EXPECT_THAT(report("yield", {"-d", "2"}), ContainsRegex("^Spinning: [^\n]* main.yield "));
}

TEST_P(Goroutines, ThatTakeTurnsAtALockAreNotStuck) {
  const char* scene = GetParam().runtime.empty() ? "turns" : "contended";
  EXPECT_THAT(report(scene, {"-d", "2"}), Not(ContainsRegex("eadlock|Blocked|Task leak")));
}

TEST_P(Goroutines, AreSavedAndAreInACore) {
  REQUIRE_PROGRAM("gdb");
  Child program({folder_ / "app", "globals"});
  ASSERT_EQ(program.read_line(), "ready");
  const Outcome live =
      run_hotstack({"dump", program.id(), "-o", "-", "-o", folder_ / "saved.json"});
  EXPECT_THAT(live.out, HasSubstr("Tasks: "));
  EXPECT_EQ(run_hotstack({"report", folder_ / "saved.json"}).out, live.out);

  ASSERT_EQ(run({"gdb", "-batch", "-p", program.id(), "-ex", "gcore " + folder_ / "core"}).status,
            0);
  EXPECT_THAT(run_hotstack({"dump", "--core", folder_ / "core"}).out,
              ContainsRegex("^Possible deadlock: [^\n]*main.reprice"));
}

}  // namespace
}  // namespace golang
}  // namespace hotstack::test
