#include "e2e_watch/watched.h"

namespace hotstack::test {
namespace {

// The report of the one incident of a job that is then ended.
std::string report_when(const Arguments& trigger, const Arguments& job) {
  Watched watch(trigger + Arguments{"--kill", "--", kMishap} + job);
  EXPECT_EQ(watch->finish().status, 128 + SIGTERM) << watch.said();
  EXPECT_THAT(watch.incidents(), SizeIs(1));
  return report_of(watch.await_incidents());
}

TEST(Trigger, CpuNamesTheSpinner) {
  EXPECT_THAT(report_when({"--on-cpu", "2%:500ms"}, {"spin"}),
              AllOf(HasSubstr("Trigger: cpu: "), HasSubstr("spin_for_ever")));
}

TEST(Trigger, StallFiresForASleeperAndForASpinner) {
  EXPECT_THAT(report_when({"--on-stall", "500ms"}, {}),
              AllOf(HasSubstr("Trigger: stall: "), HasSubstr("next_line"), HasSubstr("bystander")));
  EXPECT_THAT(report_when({"--on-stall", "500ms"}, {"spin"}), HasSubstr("Trigger: stall: "));
}

TEST(Trigger, MovingStacksAndSocketTrafficAreProgress) {
  const Arguments options = {"--on-stall", "2", "--timeout", "3", "-r", "20", "--", kMishap};
  Watched working(options + Arguments{"work"});
  Watched pumping(options + Arguments{"pump"});
  EXPECT_THAT(working.await_incidents(), EndsWith("-timeout"));
  EXPECT_THAT(pumping.await_incidents(), EndsWith("-timeout"));
}

TEST(Trigger, RssFiresOnceTheMemoryIsThere) {
  EXPECT_THAT(report_when({"--on-rss", "100M"}, {"grow"}),
              ContainsRegex("Trigger: rss: .* reached [12][0-9][0-9] MiB"));
}

TEST(Trigger, FrameNamesTheThreadAndThePlace) {
  EXPECT_THAT(report_when({"--on-frame", "^other_s", "--on-frame", "absent"}, {"work"}),
              ContainsRegex("Trigger: frame: thread [0-9]+ \"mishap\" came to other_step"));
}

TEST(Trigger, ACheckFiresWhenItBeginsToFail) {
  Watched watch({"--check", "echo >>runs; ! test -e ill || { echo down $HOTSTACK_PID; exit 4; }",
                 "--check-interval", "10ms", "--", kMishap});
  const pid_t job = watch.await_job();
  const auto await_runs = [&] {
    const size_t goal = read_file(watch.folder / "runs").value_or("").size() + 3;
    return eventually([&] { return read_file(watch.folder / "runs").value_or("").size() >= goal; });
  };
  ASSERT_TRUE(await_runs());
  EXPECT_THAT(watch.incidents(), IsEmpty());
  watch.folder.write("ill", "");
  EXPECT_THAT(report_of(watch.await_incidents()),
              HasSubstr("ended with status 4: down " + std::to_string(job)));
  ASSERT_TRUE(await_runs());
  EXPECT_EQ(watch.finish(), 0);
  EXPECT_THAT(watch.incidents(), SizeIs(1));
}

TEST(Trigger, OneThatFlapsIsCooledDown) {
  Watched watch({"--check", "echo >>runs; rm flag || { touch flag; false; }", "--check-interval",
                 "10ms", "--", kMishap});
  ASSERT_TRUE(eventually([&] { return read_file(watch.folder / "runs").value_or("").size() > 7; }));
  EXPECT_EQ(watch.finish(), 0);
  EXPECT_THAT(watch.incidents(), SizeIs(1));
}

TEST(Trigger, ADumpByHandNeitherReachesNorEndsTheJob) {
  Watched watch({"--kill", "--", kMishap});
  watch.await_job();
  for (size_t count = 1; count <= 2; ++count) {
    watch->signal(SIGUSR1);
    EXPECT_THAT(watch.await_incidents(count), HasSubstr("-manual"));
  }
  EXPECT_EQ(watch.finish(), 0);
}

TEST(Trigger, ARunningTargetIsWatchedWithItsChildren) {
  Child job({"sh", "-c", "$0 spin; exit", kMishap});
  job.await();
  Watched watch({job.id(), "--on-frame", "spin", "--max-incidents", "1"});
  EXPECT_EQ(watch.finish(), 0);
  EXPECT_THAT(profile_of(watch.await_incidents()).processes, SizeIs(2));
  EXPECT_EQ(state_letter(job.pid()), 'S');
}

TEST(Trigger, TooLittleSpaceIsWarnedOf) {
  Watched watch({"--min-free", "90000T", "--", kMishap});
  watch.await_saying("the incident folder");
  watch.await_saying("the temporary folder");
  EXPECT_EQ(watch.finish(), 0);
  EXPECT_THAT(watch.incidents(), IsEmpty());
}

TEST(Trigger, BadOptionsAreExplainedBeforeTheJobStarts) {
  for (const auto& [options, words] : std::vector<std::pair<Arguments, std::string>>{
           {{"--on-cpu", "95"}, "as 95%:60s"},
           {{"--on-rss", "lots"}, "not a size"},
           {{"--on-stall", "0"}, "more than 0"},
           {{"--on-frame", "("}, "--on-frame"},
           {{"--hold", "5"}, "add --on-crash"},
           {{"--on-crash", "--no-stop"}, "leave out --no-stop"},
           {{"--ranks", "1"}, "--ranks"},
           {{std::to_string(getpid())}, "not both"}}) {
    const Outcome outcome = run_hotstack(Arguments{"watch"} + options + Arguments{"--", kMishap});
    EXPECT_EQ(outcome.status, 2) << words;
    EXPECT_THAT(outcome.err, HasSubstr(words));
    EXPECT_EQ(outcome.out, "");
  }
  const Outcome outcome = run_hotstack({"watch", "--dir", kMishap + "/below", "--", kMishap});
  EXPECT_EQ(outcome.status, 1);
  EXPECT_THAT(outcome.err, HasSubstr("name another folder with --dir"));
  EXPECT_EQ(outcome.out, "");
}

}  // namespace
}  // namespace hotstack::test
