// What the job sees of a watch.
#include "e2e_watch/watched.h"
#include "os/parse.h"

namespace hotstack::test {
namespace {

// With and without the standing attachment.
class WatchedJob : public testing::TestWithParam<bool> {
 protected:
  static Arguments on(const Arguments& command) {
    const Arguments standing = GetParam() ? Arguments{"--on-crash", "--on-term"} : Arguments{};
    return standing + Arguments{"--on-stall", "1h", "--"} + command;
  }
};

TEST_P(WatchedJob, KeepsItsInputOutputAndStatusAndLeavesNothing) {
  Watched watch(on({"sh", "-c", "cat; echo err >&2; exit 7"}));
  watch->send("through\n");
  EXPECT_EQ(watch->read_line(), "through");
  EXPECT_EQ(watch.finish(), 7);
  EXPECT_EQ(watch.said(), "err\n");
  EXPECT_THAT(entries_of(watch.folder.path(), Hidden::included), ElementsAre(EndsWith("/said")));
}

TEST_P(WatchedJob, InheritsNothingOfOurs) {
  const Arguments show = {"sh", "-c",
                          "ls /proc/self/fd; ulimit -n; umask; nice; "
                          "exec grep -E '^Sig(Blk|Ign)|^Cpus_allowed:' /proc/self/status"};
  Watched watch(on(show), {"nohup"});
  EXPECT_EQ(watch->finish().out, run(Arguments{"nohup"} + show).out);
}

TEST_P(WatchedJob, GetsEachSignalOnceHoweverItIsAimed) {
  Watched watch(
      on({kMishap, "catch " + std::to_string(SIGINT), "catch " + std::to_string(SIGRTMAX)}));
  for (int i = 0; i < 2; ++i) watch->await("done");
  kill(-watch->pid(), SIGINT);
  EXPECT_EQ(watch->await("caught"), "1");
  watch->signal(SIGRTMAX);
  EXPECT_EQ(watch->await("caught"), "2");
  watch->signal(SIGINT);
  EXPECT_EQ(watch->await("caught"), "3");
  watch->signal(SIGHUP);
  const Outcome outcome = watch->finish();
  EXPECT_EQ(outcome.status, 128 + SIGHUP);
  EXPECT_EQ(outcome.out, "");
}

TEST_P(WatchedJob, LosesNoSignalAndSeesNoEintr) {
  Watched watch(Arguments{"-r", "500"} + on({target_path("self_check")}));
  watch->await();
  for (const bool exec : {false, true}) {
    if (exec) {
      watch->send("exec\n");
      watch->await();
    }
    watch->send("signals 3000\n");
    EXPECT_EQ(watch->await("lost"), "0");
    watch->send("check\n");
    EXPECT_EQ(watch->await("counts"), "doubled 0 interrupted 0 wrong_sums 0 wrong_statuses 0");
  }
  EXPECT_THAT(watch.incidents(), IsEmpty());
}

TEST_P(WatchedJob, StaysStoppedUntilItIsContinued) {
  Watched watch(on({kMishap}));
  const pid_t job = watch.await_job();
  kill(job, SIGSTOP);
  const auto is_stopped = [&] { return std::tolower(state_letter(job)) == 't'; };
  ASSERT_TRUE(eventually(is_stopped));
  watch->send("exit 5\n");
  watch->signal(SIGUSR1);
  EXPECT_THAT(report_of(watch.await_incidents()), HasSubstr(" main "));
  EXPECT_TRUE(is_stopped());
  kill(job, SIGCONT);
  EXPECT_EQ(watch.finish(), 5);
}

TEST_P(WatchedJob, OutlivesHotstack) {
  Watched watch(on({kMishap}));
  const pid_t job = watch.await_job();
  watch->signal(SIGKILL);
  ASSERT_TRUE(eventually([&] { return state_letter(watch->pid()) == 'Z' && tracer_of(job) == 0; }));
  watch->send("nothing\n");
  EXPECT_EQ(watch->await("done"), "nothing");
}

TEST_P(WatchedJob, IsStillWatchedAfterTheWorkerIsLost) {
  Watched watch(on({kMishap}));
  watch.await_job();
  watch->signal(SIGUSR1);
  watch.await_saying("the incident is in");
  const pid_t first = watch.worker();
  kill(first, SIGKILL);
  ASSERT_TRUE(eventually([&] { return watch.worker() != first; }));
  watch->signal(SIGUSR1);
  EXPECT_THAT(report_of(watch.await_incidents(2)), HasSubstr("next_line"));
  watch->send("segv\n");
  EXPECT_EQ(watch.finish(), 128 + SIGSEGV);
  EXPECT_THAT(watch.incidents(), SizeIs(GetParam() ? 3 : 2));
}

TEST_P(WatchedJob, GoesOnUntracedAfterTheLastIncident) {
  Watched watch(Arguments{"--timeout", "100ms", "--max-incidents", "1"} + on({kMishap}));
  const pid_t job = watch.await_job();
  watch.await_saying("leaves the job alone");
  EXPECT_TRUE(eventually([&] { return tracer_of(job) == 0; }));
  watch->send("exit 9\n");
  EXPECT_EQ(watch.finish(), 9);
}

TEST_P(WatchedJob, IsKilledIfItIgnoresTheSigtermOfKill) {
  Watched watch(Arguments{"--on-frame", "next_line", "--kill", "--kill-after", "100ms"} +
                on({kMishap, "catch " + std::to_string(SIGTERM)}));
  EXPECT_EQ(watch->finish().status, 128 + SIGKILL);
  EXPECT_THAT(watch.incidents(), SizeIs(1));
}

INSTANTIATE_TEST_SUITE_P(Watch, WatchedJob, testing::Bool(),
                         [](const auto& test) { return test.param ? "standing" : "transient"; });

TEST(Term, IsPassedOnOnceWhenTheIncidentIsOnDisk) {
  enum class Aim { hotstack, job, both };
  for (const Aim aim : {Aim::hotstack, Aim::job, Aim::both}) {
    Watched watch({"--on-term", "--", kMishap, "catch " + std::to_string(SIGTERM)});
    const pid_t job = watch.await_job();
    watch->await("done");
    kill(aim == Aim::job ? job : aim == Aim::both ? -watch->pid() : watch->pid(), SIGTERM);
    EXPECT_EQ(watch->await("caught"), "1");
    ASSERT_THAT(watch.incidents(), ElementsAre(EndsWith("-term"))) << watch.said();
    EXPECT_THAT(report_of(watch.incidents()[0]), HasSubstr(" main "));
    watch->signal(SIGRTMAX);
    const Outcome outcome = watch->finish();
    EXPECT_EQ(outcome.status, 128 + SIGRTMAX);
    EXPECT_EQ(outcome.out, "");
  }
}

TEST(Term, FromWithinTheJobIsNoWarning) {
  Watched watch({"--on-term", "--", "timeout", "--foreground", "0.1", kMishap});
  EXPECT_EQ(watch->finish().status, 124);
  EXPECT_THAT(watch.incidents(), IsEmpty());
}

TEST(Term, ReachesTheJobWhenHotstackIsTheInitOfAContainer) {
  REQUIRE_ROOT();
  Watched watch({"--on-term", "--on-crash", "--", kMishap}, {"unshare", "-pf", "--mount-proc"});
  watch.await_job();
  const std::string children = "/proc/" + watch->id() + "/task/" + watch->id() + "/children";
  kill(parse_integer<pid_t>(trim(*read_file(children))).value(), SIGTERM);
  EXPECT_EQ(watch->finish().status, 128 + SIGTERM);
  EXPECT_THAT(report_of(watch.await_incidents()), HasSubstr("bystander"));
}

}  // namespace
}  // namespace hotstack::test
