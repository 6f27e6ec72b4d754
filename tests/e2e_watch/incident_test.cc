#include <sys/inotify.h>

#include <filesystem>

#include "e2e_watch/watched.h"

namespace hotstack::test {
namespace {

void expect_complete(const std::string& incident) {
  EXPECT_THAT(
      entries_of(incident, Hidden::included),
      ElementsAre(EndsWith("/profile.html"), EndsWith("/profile.json.gz"), EndsWith("/report.txt"),
                  EndsWith("/tree-lines.txt"), EndsWith("/tree.txt")));
  EXPECT_TRUE(read_file(incident + "/profile.html").value_or("").ends_with("</script>\n"));
  EXPECT_THAT(read_file(incident + "/tree.txt").value_or(""), HasSubstr("bystander\n"));
  EXPECT_THAT(read_file(incident + "/tree-lines.txt").value_or(""),
              HasSubstr("bystander (mishap.c:"));
  EXPECT_TRUE(profile_of(incident).has_stacks());
}

TEST(Incident, IsCompleteAndPrivateWhenTheHookRuns) {
  Watched watch(
      {"--on-frame", "next_line", "--exec",
       "cd $HOTSTACK_INCIDENT; echo $HOTSTACK_TRIGGER $(stat -c %a . *); exit 3", "--", kMishap},
      {"sh", "-c", "umask 0; exec \"$@\"", "sh"});
  watch.await_saying("--exec ended with status 3");
  EXPECT_THAT(watch.said(), HasSubstr("frame 700 600 600 600 600 600\n"));
  expect_complete(watch.await_incidents());
  EXPECT_EQ(watch.finish(), 0);
}

TEST(Incident, HasTheTimeBeforeTheTriggerAndNoMore) {
  Watched watch({"--history", "1", "--timeout", "3", "-r", "20", "--", "sh", "-c",
                 "timeout 0.5 $0 spin; exec $0 work", kMishap});
  const std::string incident = watch.await_incidents();
  const Profile profile = profile_of(incident);
  EXPECT_GE(profile.stats.duration, std::chrono::seconds(1));
  EXPECT_LT(profile.stats.duration, std::chrono::milliseconds(2500));
  const Folded stacks = folded_profile({"report", incident});
  EXPECT_GT(stacks.count("work"), 1U) << stacks;
  EXPECT_EQ(stacks.count("spin"), 0U) << stacks;
}

TEST(Incident, IsAbsentWhenTheDiskIsFullAndTheWatchGoesOn) {
  REQUIRE_ROOT();
  const std::string fill =
      "mkdir incidents && mount -t tmpfs -o size=256k tmpfs incidents && "
      "head -c 240k /dev/zero >incidents/ballast && exec \"$@\"";
  Watched watch({"--on-crash", "--", kMishap}, {"unshare", "-m", "sh", "-c", fill, "sh"});
  watch.await_job();
  const std::string inside = "/proc/" + watch->id() + "/root" + (watch.folder / "incidents");
  watch.await_saying("less than --min-free");
  watch->send("child\n");
  EXPECT_EQ(watch->await("child"), std::to_string(SIGSEGV));
  watch.await_saying("No space left on device; free some space");
  EXPECT_THAT(watch.said(), HasSubstr("in store_through"));
  EXPECT_THAT(entries_of(inside, Hidden::included), ElementsAre(EndsWith("/ballast")));

  std::filesystem::remove(inside + "/ballast");
  watch->signal(SIGUSR1);
  watch.await_saying("the incident is in");
  expect_complete(entries_of(inside).at(0));
  EXPECT_EQ(watch.finish(), 0);
}

TEST(Incident, IsCompleteOrAbsentWhenAllOfHotstackIsKilledAsItWrites) {
  REQUIRE_ROOT();
  for (int round = 0; round < 3; ++round) {
    Watched watch({"--on-crash", "--", kMishap},
                  {"unshare", "-pf", "--mount-proc", "--kill-child"});
    watch.await_job();
    const std::string parent = watch.folder / "incidents";
    std::filesystem::create_directory(parent);
    const Fd changes(inotify_init1(IN_CLOEXEC));
    inotify_add_watch(changes.get(), parent.c_str(), IN_CREATE);
    watch->send("segv\n");
    std::array<char, 4096> event{};
    ASSERT_GT(read(changes.get(), event.data(), event.size()), 0);
    watch->signal(SIGKILL);
    watch.finish();
    for (const std::string& incident : watch.incidents()) expect_complete(incident);
    EXPECT_EQ(run_hotstack({"report", parent}).status, watch.incidents().empty() ? 1 : 0);
  }
}

TEST(Incident, ACrashThatIsHeldBackHappensWhenHotstackIsKilled) {
  RunningTarget job("mishap");
  Watched watch({job.id(), "--on-crash"});
  ASSERT_TRUE(eventually([&] { return tracer_of(job.pid()) != 0; }));
  const pid_t worker = watch.worker();
  watch->signal(SIGSTOP);
  tgkill(job.pid(), job.pid(), SIGABRT);
  job.await_state("t");
  kill(worker, SIGKILL);
  watch->signal(SIGKILL);
  EXPECT_EQ(job.finish().status, 128 + SIGABRT);
}

TEST(Incident, OfOneWatchPerRankDoNotCollideAndAreReadTogether) {
  const TempDir folder;
  const Outcome job = run({"sh", "-c", R"(
      for rank in 0 1 2 3; do
        test $rank = 2 && how=work || how=spin
        PMI_RANK=$rank $0 watch --dir $2 --on-frame ^$how --kill -- $1 $how &
      done; wait)",
                           kHotstack, kMishap, folder.path()});
  EXPECT_THAT(entries_of(folder.path()),
              testing::UnorderedElementsAre(HasSubstr("-rank0-"), HasSubstr("-rank1-"),
                                            HasSubstr("-rank2-"), HasSubstr("-rank3-")))
      << job.err;
  EXPECT_THAT(run_hotstack({"report", folder.path(), "-f", "tree"}).out,
              AllOf(HasSubstr("3:[0-1,3] spin\n"), HasSubstr("1:[2] work\n")));
}

TEST(Incident, OfRunsWithHelpersAreOneRowEachForExplain) {
  const TempDir folder;
  run({"sh", "-c", R"(
      for run in $(seq 12); do (
        test $((run % 2)) = 0 && ulimit -n 200
        $0 watch --dir $1/$run --save-always -- sh -c 'sleep 0.4; sleep 0.4; test $(ulimit -n) != 200'
      ) & done; wait)",
       kHotstack, folder.path()});
  EXPECT_THAT(run_hotstack({"explain", folder.path()}).out,
              AllOf(HasSubstr("6 bad, 6 good"),
                    HasSubstr("exit status 1 ⇐ open-files limit ≤ 200 (6 of 6")));
}

TEST(Incident, SaveAlwaysRecordsEachOutcomeOnce) {
  for (const auto& [how, status] :
       {std::pair{"exit 0", 0}, {"exit 3", 3}, {"segv", 128 + SIGSEGV}}) {
    Watched watch({"--save-always", "--on-crash", "--", kMishap, how});
    EXPECT_EQ(watch.finish(), status);
    ASSERT_THAT(watch.incidents(), SizeIs(1));
    const ProcessOutcome outcome = profile_of(watch.incidents()[0]).processes.at(0).outcome;
    EXPECT_EQ(outcome.good(), status == 0) << how;
    EXPECT_EQ(outcome.bad(), status != 0) << how;
  }
}

}  // namespace
}  // namespace hotstack::test
