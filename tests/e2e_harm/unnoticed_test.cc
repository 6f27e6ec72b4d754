#include <sys/stat.h>

#include <filesystem>

#include "e2e_harm/rights.h"
#include "os/keyed_text.h"
#include "os/proc/proc_dir.h"
#include "support/temp_dir.h"

namespace hotstack::test {
namespace {

using testing::HasSubstr;

class Unnoticed : public WithRights {
 protected:
  static void expect_no_fault(const std::string& program, const Arguments& kinds,
                              const Arguments& options = {}) {
    for (const std::string& kind : kinds) {
      RunningTarget target(program, {kind});
      const Arguments command =
          hotstack() + Arguments{target.id(), "-r", "1000", "-d", short_time(0.6)};
      EXPECT_EQ(faults_under(command + options, target), 0) << kind;
    }
  }
};

TEST_P(Unnoticed, ByWritesThatWait) {
  expect_no_fault("cuttable", {"pipe", "writev", "send", "sendmsg", "tcp", "terminal"});
}

TEST_P(Unnoticed, ByLongReadsAndCopies) {
  expect_no_fault("cuttable", {"waitall", "zero", "readv", "getrandom", "sendfile", "copy"});
}

// No counter moves while it lasts, and it outlasts the recording.
TEST_P(Unnoticed, ByOneLongWrite) {
  RunningTarget target("cuttable", {"long"});
  EXPECT_EQ(faults_under(hotstack() + Arguments{target.id(), "-d", short_time(0.2)}, target, 1), 0);
  EXPECT_EQ(faults_under(hotstack() + Arguments{"dump", target.id()}, target, 1), 0);
}

TEST_P(Unnoticed, ByCallsThatFailAtAnySignal) {
  expect_no_fault("cuttable", {"fallocate", "tcdrain", "recvmmsg"});
}

// Nothing in the thread's past tells of these, so without a proof a stop does meet them.
TEST_P(Unnoticed, ByAThreadsFirstCall) {
  for (const std::string kind : {"terminal", "tcp", "writev", "sendmsg", "waitall", "readv",
                                 "getrandom", "sendfile", "fallocate"}) {
    RunningTarget target("cuttable", {kind, "first"});
    const Arguments command =
        hotstack() + Arguments{target.id(), "-r", "2000", "-d", short_time(0.6)};
    EXPECT_EQ(faults_under(command, target, 3), 0) << kind;
  }
}

TEST_P(Unnoticed, ByAThreadsFirstCallUnderTheStandingAttachment) {
  const TempDir folder;
  for (const std::string kind : {"tcp", "writev", "waitall"}) {
    RunningTarget target("cuttable", {kind, "first"});
    const Arguments watch = {"watch", target.id(), "--on-crash", "--dir",        folder.path(),
                             "-r",    "2000",      "-d",         short_time(0.8)};
    const Outcome outcome = run(hotstack() + watch);
    EXPECT_EQ(outcome.status, 0) << outcome.err;
    const auto counts = ask_counts(target);
    EXPECT_GT(counts[0], 0) << kind;
    EXPECT_EQ(counts[1], 0) << kind;
  }
}

TEST_P(Unnoticed, ByThreadsBesideOneThatGetsIgnoredSignals) {
  expect_no_fault("touchy", {"winch", "child"});
}

// The first few can come within one stop, before anything could have told of them.
TEST_P(Unnoticed, ByThemWhenTheSignalsBeginLater) {
  RunningTarget target("touchy", {"late"});
  const Arguments command = hotstack() + Arguments{target.id(), "-r", "1000", "-d", "1.5"};
  EXPECT_LE(faults_under(command, target), 1);
}

TEST_P(Unnoticed, ByARealTimeLoop) { expect_no_fault("touchy", {"realtime"}); }

TEST_P(Unnoticed, ByAProgramThatUsesPtrace) {
  expect_no_fault("touchy_tracer", {"attach", "traceme"}, {"--children"});
  expect_no_fault("touchy_by_library", {"attach"}, {"--children"});
}

TEST_P(Unnoticed, ByALeakCheckAtExit) {
  for (int round = 0; round < 8; ++round) {
    const Outcome outcome =
        run(hotstack() + Arguments{"-r", "5000", "--", target_path("checked_for_leaks")});
    ASSERT_EQ(outcome.status, 0) << outcome.err;
  }
}

TEST_P(Unnoticed, InDumpsOrUnderWatch) {
  const TempDir folder;
  for (const std::string kind : {"pipe", "zero"}) {
    RunningTarget target("cuttable", {kind});
    for (int round = 0; round < 10; ++round) run(hotstack() + Arguments{"dump", target.id()});
    const Arguments watch = {"watch", target.id(), "--dir", folder.path(),
                             "-r",    "500",       "-d",    short_time(0.5)};
    EXPECT_EQ(run(hotstack() + watch).status, 0);
    EXPECT_EQ(run(hotstack() + watch + Arguments{"--on-crash"}).status, 0);
    EXPECT_EQ(ask_counts(target)[1], 0) << kind;
  }
}

TEST_P(Unnoticed, ByInterpretersThatIgnoreShortCounts) {
  const std::string python = "for i in range(100): print(str(list(range(30000))))";
  const std::string perl = R"(for (1..100) { syswrite STDOUT, join(",", 1..40000) . "\n" })";
  for (const Arguments& script :
       {Arguments{"/usr/bin/python3", "-uc", python}, Arguments{"perl", "-e", perl}}) {
    const Outcome outcome =
        run(hotstack() + Arguments{"-r", "1000", "-o", "/dev/null", "--"} + script);
    EXPECT_EQ(outcome.out.size(), run(script).out.size()) << script[0];
  }
}

INSTANTIATE_FOR_ALL_RIGHTS(Unnoticed);

TEST(UnnoticedAsAnOrdinaryUser, ASetuidProgramKeepsItsPrivileges) {
  REQUIRE_ROOT();
  const TempDir folder;
  chmod(folder.path().c_str(), 0755);
  for (const char* name : {"starter", "setuid"})
    std::filesystem::copy_file(target_path("touchy"), folder / name);
  std::filesystem::copy_file(kHotstack, folder / "hotstack");
  ASSERT_EQ(chown((folder / "setuid").c_str(), 65533, 65533), 0);
  chmod((folder / "setuid").c_str(), 04755);
  const Arguments user = {"setpriv", "--reuid", "65534", "--regid", "65534", "--clear-groups"};
  REQUIRE(run(user + Arguments{folder / "setuid"}).status == 0,
          "needs a temporary folder that allows setuid");

  Child target(user + Arguments{folder / "starter", "setuid", folder / "setuid"});
  target.await("ready");
  for (const std::string rights : {"all", "proof"}) {
    const Arguments command =
        Arguments{target_path("confined"), rights} + user +
        Arguments{folder / "hotstack", target.id(), "--children", "-r", "5000", "-d", "1"};
    EXPECT_EQ(faults_under(command, target, 100), 0) << rights;
    const Outcome launched =
        run(Arguments{target_path("confined"), rights} + user +
            Arguments{"sh", "-c", R"(sleep 1 | "$@")", "sh", folder / "hotstack", "--",
                      folder / "starter", "launch", folder / "setuid"});
    EXPECT_EQ(launched.status, 0) << rights << launched.err;
  }
}

// This is also what shows that the targets above can tell.
TEST(AlwaysStop, CutsCallsShortAndLetsIgnoredSignalsThrough) {
  REQUIRE_ROOT();
  for (const auto& [program, kind] : {std::pair{"cuttable", "zero"},
                                      {"cuttable", "pipe"},
                                      {"touchy", "winch"},
                                      {"touchy", "realtime"},
                                      {"touchy_tracer", "attach"}}) {
    RunningTarget target(program, {kind});
    const Profiler profiler({target.id(), "--always-stop", "-r", "2000"});
    EXPECT_TRUE(eventually([&] { return ask_counts(target)[1] > 0; })) << kind;
  }
}

TEST(AlwaysStop, DoesNotGoWithNoStop) {
  const Outcome outcome = run_hotstack({"--always-stop", "--no-stop", "--", "true"});
  EXPECT_EQ(outcome.status, 2);
  EXPECT_THAT(outcome.err, HasSubstr("not both"));
}

TEST(SharedPages, StaySharedWhenAForkedChildsStackIsRead) {
  const RunningTarget target("forked");
  const auto private_kilobytes = [&] {
    const std::string children =
        *read_file("/proc/" + target.id() + "/" + task_path(target.pid(), "children"));
    uint64_t sum = 0;
    for (const pid_t child : parse_ids(children + " " + target.id())) {
      sum += *number_after(*read_file("/proc/" + std::to_string(child) + "/smaps_rollup"),
                           "Private_Dirty:");
    }
    return sum;
  };
  const uint64_t before = private_kilobytes();
  EXPECT_EQ(folded_profile({target.id(), "--children", "-n", "3"}).count("main;descend"), 15U);
  EXPECT_LE(private_kilobytes(), before);
}

}  // namespace
}  // namespace hotstack::test
