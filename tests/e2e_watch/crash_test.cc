#include <sys/stat.h>
#include "e2e_watch/watched.h"
#include "os/tasks/ending.h"

namespace hotstack::test {
namespace {

struct Death {
  std::string how;
  int signal;
  std::string place;
};

class Crashes : public testing::TestWithParam<Death> {};

TEST_P(Crashes, AreNamedWithTheirStackAndStillKill) {
  const Death& death = GetParam();
  Watched watch({"--on-crash", "--", kMishap, death.how});
  EXPECT_EQ(watch.finish(), 128 + death.signal);
  ASSERT_THAT(watch.incidents(), ElementsAre(EndsWith("-crash")));
  EXPECT_THAT(watch.said(),
              AllOf(HasSubstr("got " + signal_name(death.signal)), ContainsRegex(death.place)));
  EXPECT_THAT(report_of(watch.incidents()[0]), AllOf(HasSubstr("Crash: "), HasSubstr("_start")));
}

INSTANTIATE_TEST_SUITE_P(
    Watch, Crashes,
    testing::Values(Death{"segv", SIGSEGV, "address 0x1234 .* store_through .* segv .* main "},
                    Death{"bus", SIGBUS, "at address 0x.* bus "}, Death{"ill", SIGILL, " in ill "},
                    Death{"abort", SIGABRT, " in give_up "}, Death{"trap", SIGTRAP, " in trap "},
                    Death{"sys", SIGSYS, " in make_forbidden_call "},
                    Death{"xcpu", SIGXCPU, "ulimit -t"}, Death{"xfsz", SIGXFSZ, "ulimit -f"},
                    Death{"in_thread", SIGSEGV, "\"faulty\" got .* faulty_thread "},
                    Death{"overflow", SIGSEGV, "overflow .* overflow .* more frames"},
                    Death{"stray", SIGSEGV, "address 0x1234 .* stray .* obey "},
                    Death{"reraise", SIGSEGV, "address 0x1234 .* reraise "}),
    [](const auto& test) { return test.param.how; });

#ifdef __x86_64__
// On aarch64 that gives 0.
INSTANTIATE_TEST_SUITE_P(Division, Crashes,
                         testing::Values(Death{"fpe", SIGFPE, "division by zero.* in fpe "}),
                         [](const auto& test) { return test.param.how; });
#endif

TEST(Crash, OneThatNoTracerIsToldOfIsStillReported) {
  Watched watch({"--on-crash", "--", kMishap, "seccomp"});
  EXPECT_EQ(watch.finish(), 128 + SIGSYS);
  EXPECT_THAT(report_of(watch.await_incidents()), HasSubstr("SIGSYS"));
}

TEST(Crash, OfAChildReachesItsParentAndIsNotRepeated) {
  Watched watch({"--on-crash", "--", kMishap, "child", "child", "child"});
  for (int i = 0; i < 3; ++i) EXPECT_EQ(watch->await("child"), std::to_string(SIGSEGV));
  EXPECT_EQ(watch.finish(), 0);
  EXPECT_THAT(watch.incidents(), SizeIs(1));
  EXPECT_THAT(watch.said(), HasSubstr("2 crashes left no incident"));
}

TEST(Crash, OfARunningTargetIsCaught) {
  RunningTarget job("mishap");
  Watched watch({job.id(), "--on-crash"});
  ASSERT_TRUE(eventually([&] { return tracer_of(job.pid()) != 0; }));
  job.send("in_thread\n");
  EXPECT_EQ(job.finish().status, 128 + SIGSEGV);
  EXPECT_EQ(watch.finish(), 0);
  EXPECT_THAT(report_of(watch.await_incidents()), HasSubstr("faulty_thread"));
}

TEST(Crash, OfTheInitOfAContainerStillKillsIt) {
  REQUIRE_ROOT();
  Watched watch({"--on-crash", "--", "unshare", "-pf", kMishap, "segv"});
  EXPECT_EQ(watch.finish(), 128 + SIGSEGV);
  EXPECT_THAT(watch.said(), HasSubstr("in store_through"));
}

TEST(Crash, ASignalThatIsHandledOrIgnoredIsNone) {
  Watched watch({"--on-crash", "--", kMishap, "survive"});
  watch->await("survived");
  EXPECT_EQ(watch.finish(), 0);
  EXPECT_THAT(watch.incidents(), IsEmpty());
  EXPECT_EQ(watch.said(), "");
}

TEST(Crash, OfAJvmIsOnlyTheFaultThatItDiesOf) {
  REQUIRE_PROGRAM("java");
  Watched watch({"--on-crash", "--", "java", "-Xmx64m", "-XX:TieredStopAtLevel=1", FAULTS_SOURCE},
                {"prlimit", "--core=0"});
  watch->await("survived");
  EXPECT_THAT(watch.incidents(), IsEmpty());
  EXPECT_EQ(watch.finish(), 128 + SIGABRT);
  ASSERT_THAT(watch.incidents(), SizeIs(1));
  EXPECT_THAT(report_of(watch.incidents()[0]), HasSubstr("Unsafe_PutLong"));
}

TEST(Crash, NamesTheRanksThatGotIt) {
  Watched watch({"--on-crash", "--", "sh", "-c",
                 "for rank in 0 1 2 3; do PMI_RANK=$rank $0 spin & done; wait", kMishap});
  std::map<std::string, pid_t> by_rank;
  for (int i = 0; i < 4; ++i) {
    const pid_t pid = watch.await_job();
    const std::string variables = *read_file("/proc/" + std::to_string(pid) + "/environ");
    by_rank[variables.substr(variables.find("PMI_RANK=") + 9, 1)] = pid;
  }
  // With the front stopped, all have crashed before it looks.
  watch->signal(SIGSTOP);
  for (const char* rank : {"0", "2", "3"}) {
    tgkill(by_rank[rank], by_rank[rank], SIGABRT);
    ASSERT_TRUE(eventually([&] { return state_letter(by_rank[rank]) == 't'; }));
  }
  watch->signal(SIGCONT);
  watch.await_saying("the incident is in");
  EXPECT_THAT(watch.said(), HasSubstr("Ranks 0,2-3 got it."));
}

class Hold : public testing::TestWithParam<Death> {
 protected:
  void SetUp() override {
    job_ = watch_.await_job();
    watch_.await_saying("gdb -p " + std::to_string(job_));
  }

  Watched watch_{{"--on-crash", "--hold", "1h", "--", kMishap, GetParam().how}};
  pid_t job_ = 0;
};

TEST_P(Hold, LetsGdbComeAndGoAndThenLetsTheJobDie) {
  REQUIRE_PROGRAM("gdb");
  const auto is_parked = [&] { return state_letter(job_) == 'T' && tracer_of(job_) == 0; };
  EXPECT_TRUE(eventually(is_parked));
  const Outcome gdb = run({"gdb", "-nx", "-batch", "-iex", "set debug-file-directory", "-p",
                           std::to_string(job_), "-ex", "thread apply all bt"});
  EXPECT_THAT(gdb.out, AllOf(HasSubstr(GetParam().place), HasSubstr("bystander"))) << gdb.err;
  EXPECT_TRUE(eventually(is_parked));
  watch_->signal(SIGUSR1);
  EXPECT_EQ(watch_.finish(), 128 + GetParam().signal);
  EXPECT_THAT(watch_.incidents(), SizeIs(1));
}

TEST_P(Hold, EndsWhenHotstackIsKilled) {
  kill(watch_.worker(), SIGKILL);
  watch_->signal(SIGKILL);
  EXPECT_TRUE(eventually([&] { return state_letter(job_) == 'X' || state_letter(job_) == 'Z'; }));
}

INSTANTIATE_TEST_SUITE_P(Watch, Hold,
                         testing::Values(Death{"in_thread", SIGSEGV, "store_through"},
                                         Death{"abort", SIGABRT, "give_up"}),
                         [](const auto& test) { return test.param.how; });

TEST(Crash, AHoldRunsOutAndTheRestOfTheJobGoesOnWatched) {
  Watched watch({"--on-crash", "--hold", "100ms", "--", kMishap, "child", "abort"});
  EXPECT_EQ(watch->await("child"), std::to_string(SIGSEGV));
  EXPECT_EQ(watch.finish(), 128 + SIGABRT);
  EXPECT_THAT(watch.incidents(), SizeIs(2));
  EXPECT_THAT(watch.said(), HasSubstr("in give_up"));
}

TEST(Cores, OfACrashShowGdbTheFault) {
  REQUIRE_PROGRAM("gdb");
  Watched watch({"--on-crash", "--cores", "1", "--", kMishap, "segv"});
  const pid_t job = watch.await_job();
  EXPECT_EQ(watch.finish(), 128 + SIGSEGV);
  const std::string core = watch.await_incidents() + "/core." + std::to_string(job);
  EXPECT_THAT(
      run({"gdb", "-nx", "-batch", "-iex", "set debug-file-directory", kMishap, core, "-ex", "bt"})
          .out,
      HasSubstr("store_through"))
      << watch.said();
  EXPECT_EQ(run({"stat", "-c", "%a", core}).out, "600\n");
  EXPECT_THAT(run_hotstack({"dump", "--core", core}).out,
              ContainsRegex("Crash: .*SIGSEGV at address 0x1234"));
}

TEST(Cores, AreOneForEachClassOrForTheRanksNamed) {
  REQUIRE_PROGRAM("gdb");
  const Arguments job = {"--", "sh", "-c",
                         "for rank in 0 1 2; do PMI_RANK=$rank $0 spin & done; PMI_RANK=3 exec $0",
                         kMishap};
  for (const auto& [options, count] : std::vector<std::pair<Arguments, int>>{
           {{"--cores", "9"}, 2}, {{"--core-ranks", "1-3"}, 3}}) {
    Watched watch(options + Arguments{"--on-stall", "1", "--max-incidents", "1"} + job);
    watch.await_saying("the watch ends");
    const std::string incident = watch.await_incidents();
    EXPECT_THAT(entries_of(incident), testing::Contains(HasSubstr("/core.")).Times(count))
        << watch.said();
    for (int i = 0; i < 4; ++i) {
      const pid_t pid = watch.await_job();
      EXPECT_TRUE(eventually([&] { return state_letter(pid) == 'R' || state_letter(pid) == 'S'; }));
    }
  }
}

TEST(Cores, DoNotHideACrashInAnotherProcess) {
  // This gdb ends when the other process has been stopped by its signal.
  const TempDir bin;
  const std::string gdb = bin.write("gdb", R"(#!/bin/sh
      other=$(cat "$(dirname "$0")/pid")
      test -e "$0.ran" && exit 1; : >"$0.ran"
      until grep -q '^TracerPid:.[1-9]' /proc/$other/status; do sleep 0.02; done
      kill -ABRT $other
      until grep -q '^State:.t' /proc/$other/status; do sleep 0.02; done)");
  chmod(gdb.c_str(), 0700);
  Watched watch({"--on-crash", "--on-frame", "next_line", "--core-ranks", "0", "--", "sh", "-c",
                 "PMI_RANK=1 $0 spin & echo $! >$1; PMI_RANK=0 exec $0", kMishap, bin / "pid"},
                {"env", "PATH=" + bin.path() + ":/usr/bin:/bin"});
  watch.await_saying("got SIGABRT");
  EXPECT_THAT(watch.incidents(), testing::Contains(EndsWith("-crash")));
}

TEST(Cores, AreLeftToTheKernelWithoutGdb) {
  Watched watch({"--on-crash", "--cores", "1", "--", kMishap, "segv"},
                {"prlimit", "--core=0", "env", "PATH=/nowhere"});
  EXPECT_EQ(watch.finish(), 128 + SIGSEGV);
  EXPECT_THAT(watch.said(), AllOf(HasSubstr("cannot run gdb"), HasSubstr("ulimit -Hc")));
}

}  // namespace
}  // namespace hotstack::test
