// What real servers and builds do, and must not be blamed for.
#include <gmock/gmock.h>

#include "analyze/analyze.h"
#include "profile/merge.h"
#include "support/made_profile.h"

#include <csignal>

namespace hotstack::test {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::StartsWith;

std::vector<std::string> texts_found_in(const Profile& profile) {
  std::vector<std::string> texts;
  for (const Finding& finding : analyze(profile)) texts.push_back(finding.text);
  return texts;
}

MadeProfile& add_process(MadeProfile& made, const std::string& name) {
  const auto pid = static_cast<pid_t>(100 + made.profile.processes.size());
  made.profile.processes.push_back({.pid = pid, .name = name, .executable = "/bin/" + name});
  return made.thread(pid, name);
}

TEST(HealthyWork, ACompilerThatCameAndWentDidNotSpin) {
  MadeProfile made;
  made.add("main;wait", 500, ThreadState::sleeping);
  add_process(made, "cc1").add("main;compile", 100);
  EXPECT_THAT(texts_found_in(made.profile), ElementsAre(HasSubstr("Spinning")));
  Process& compiler = made.profile.processes.back();
  compiler.exited = true;
  EXPECT_THAT(texts_found_in(made.profile), ElementsAre(HasSubstr("Spinning")))
      << "beside a stranger, as after a merge";
  compiler.parent = made.profile.processes[0].pid;
  EXPECT_THAT(texts_found_in(made.profile), IsEmpty());
}

TEST(HealthyWork, AQueryToAnOldWorkerIsNoStuckFork) {
  MadeProfile made;
  made.add("main;exec_query", 10, ThreadState::sleeping, StackEnd::root, {"read"});
  PendingFork fork{.child = 101, .parent = 100, .parent_tid = 100, .wait = ForkWait::exec_pipe};
  fork.seen.age = std::chrono::hours(3);
  made.profile.processes[0].facts.forks = {fork};
  EXPECT_THAT(texts_found_in(made.profile), IsEmpty());
  made.profile.processes[0].facts.forks[0].until = std::chrono::seconds(2);
  EXPECT_THAT(texts_found_in(made.profile), ElementsAre(HasSubstr("has not called exec in 2")));
}

TEST(HealthyWork, AServersHelpersAreNoOutliers) {
  MadeProfile made;
  made.add("main;serve", 100, ThreadState::sleeping);
  for (int i = 0; i < 19; ++i)
    add_process(made, "app").add("main;serve", 100, ThreadState::sleeping);
  add_process(made, "app").add("main;checkpoint", 100, ThreadState::sleeping);
  EXPECT_THAT(texts_found_in(made.profile), ElementsAre(HasSubstr("Outlier")));
  add_process(made, "app").add("main;vacuum", 100, ThreadState::sleeping);
  add_process(made, "app").add("main;archive", 100, ThreadState::sleeping);
  EXPECT_THAT(texts_found_in(made.profile), IsEmpty());
}

TEST(HealthyWork, AServerAtFullLoadIsBusyUntilItStopsServing) {
  const auto told = [](int rounds_with_data) {
    MadeProfile made;
    for (int round = 0; round < 30; ++round) {
      made.add("main;loop;serve", 9)
          .add("main;loop;read", 1, ThreadState::running, StackEnd::root, {"read"});
      made.profile.threads[0].runs.back().bytes_read = round < rounds_with_data ? 100 : 0;
      made.profile.processes[0].facts.usage.push_back(
          {.time = std::chrono::milliseconds(100) * round,
           .io = 100U * std::min(round, rounds_with_data)});
    }
    return diagnose(made.profile).verdict.text;
  };
  EXPECT_THAT(told(30), StartsWith("Busy, and getting on: "));
  EXPECT_THAT(told(10), StartsWith("Spinning: ")) << "data no longer flows";
}

TEST(HealthyWork, AThreadSpinsThoughOthersServe) {
  MadeProfile made;
  made.add("main;loop;serve", 300).thread(101, "stuck").add("start;find", 300);
  made.profile.threads[0].runs[0].bytes_read = 1 << 30;
  made.profile.processes[0].facts.census.active_connections = 5;
  EXPECT_THAT(texts_found_in(made.profile), ElementsAre(StartsWith("Spinning: thread 101")));
}

TEST(Spin, InCodeWithoutANameIsPlacedByItsCaller) {
  MadeProfile made;
  made.add("main;task@pool.c:3", 1);
  Profile& profile = made.profile;
  auto& run = profile.threads[0].runs[0];
  std::vector<FrameId> frames = profile.stacks.frames(run.stack);
  frames.insert(frames.begin(),
                profile.frames.intern({.function = "app+0x40", .kind = FrameKind::unnamed}));
  run.stack = profile.stacks.intern(frames, StackEnd::root);
  run.count = 100;
  run.cpu_time = run.period * run.count;
  EXPECT_THAT(texts_found_in(profile),
              ElementsAre(HasSubstr("never left app+0x40, under task (pool.c:3).")));
}

TEST(Merge, WithARecordingLeavesADumpItsFindings) {
  MadeProfile dump;
  dump.add("main;save", 1, ThreadState::uninterruptible);
  dump.profile.threads[0].runs[0].period = {};
  dump.profile.stats = {.started = Nanos(1), .ticks = 1};
  const std::vector<std::string> alone = texts_found_in(dump.profile);
  ASSERT_THAT(alone, ElementsAre(HasSubstr("One snapshot")));

  MadeProfile recording;
  recording.add("main;idle", 100, ThreadState::sleeping);
  recording.profile.processes[0].executable = "/bin/other";
  recording.profile.stats.started = Nanos(2);
  merge_into(dump.profile, recording.profile);
  EXPECT_THAT(texts_found_in(dump.profile), ElementsAre(HasSubstr("One snapshot")));
}

TEST(Crash, OnSeveralHostsNamesThem) {
  MadeProfile made;
  made.add("main", 1);
  add_process(made, "app").add("main", 1);
  for (Process& process : made.profile.processes) {
    process = {.pid = 31, .host = &process == made.profile.processes.data() ? "a" : "b"};
    process.outcome.signal = SIGSEGV;
  }
  EXPECT_THAT(texts_found_in(made.profile), ElementsAre(HasSubstr("Processes a:31,b:31 got it.")));
}

}  // namespace
}  // namespace hotstack::test
