#include <gmock/gmock.h>
#include <pty.h>

#include <csignal>

#include "os/parse.h"
#include "os/proc/proc_text.h"
#include "support/require.h"
#include "support/temp_dir.h"
#include "support/watching.h"

namespace hotstack::test {
namespace {

using testing::ContainsRegex;
using testing::HasSubstr;
using testing::Not;
using testing::StartsWith;

TEST(Record, EveryTickSamplesEveryThread) {
  const RunningTarget target("load", {"1", "3"});
  const Folded profile = folded_profile({target.id(), "-n", "20"});
  EXPECT_EQ(profile.total(), 100U);
  EXPECT_EQ(profile.count("busy"), 20U);
  EXPECT_EQ(profile.count("sleeper"), 60U);
}

TEST(Record, FiltersKeepThreadsStatesAndFrames) {
  const RunningTarget target("load", {"1", "3"});
  const auto total = [&](const Arguments& view) {
    return folded_profile(Arguments{"record", "-p", target.id(), "-n", "5"} + view).total();
  };
  EXPECT_EQ(total({"--cpu"}), 5U);
  EXPECT_EQ(total({"--state", "waiting"}), 20U);
  EXPECT_EQ(total({"--thread", "^sleep"}), 15U);
  EXPECT_EQ(total({"--thread", target.id()}), 5U);
  EXPECT_EQ(total({"--include", "^busy$"}), 5U);
  EXPECT_EQ(total({"--exclude", "^sleeper$"}), 10U);
  EXPECT_EQ(
      folded_profile({target.id(), "-n", "5", "-t"}).count("load (" + target.id() + ");_start"),
      5U);
}

TEST(Record, AThreadIdSelectsOnlyThatThread) {
  const RunningTarget target("load", {"1", "3"});
  const Folded profile =
      folded_profile({std::to_string(thread_named(target.pid(), "busy")), "-n", "5"});
  EXPECT_EQ(profile.total(), 5U) << profile;
}

TEST(Record, SeveralProcessesMergeAndOneBadPidIsAWarning) {
  const RunningTarget first("shapes", {"plain", "spin"});
  const RunningTarget second("shapes", {"alloca", "sleep"});
  const Outcome outcome =
      run_hotstack({first.id(), second.id(), "4194303", "-n", "5", "-f", "folded"});
  EXPECT_EQ(outcome.status, 0);
  EXPECT_THAT(outcome.err, HasSubstr("4194303"));
  EXPECT_EQ(Folded(outcome.out).count("main;plain"), 5U);
  EXPECT_EQ(Folded(outcome.out).count("main;with_alloca"), 5U);
}

TEST(Record, DumpGroupsEqualStacks) {
  const RunningTarget target("load", {"1", "200"});
  const std::string report = run_hotstack({"dump", target.id()}).out;
  EXPECT_THAT(report, ContainsRegex("busy.*200 threads +sleeper.*All stacks complete"));
  EXPECT_LT(std::ranges::count(report, '\n'), 60);
  EXPECT_EQ(folded_profile({"dump", target.id()}).total(), 202U);
}

TEST(Record, AThreadThatWakesAmongManySleepersIsSeen) {
  RunningTarget target("load", {"1", "300"});
  Profiler profiler({target.id(), "--cpu"});
  profiler.await_stops(target, 20);
  target.send("wake\n");
  target.await("woke");
  await_sleepers(target, 301);
  EXPECT_GT(profiler.interrupt().count("sleeper;awake"), 0U);
}

// Has `family` make a child during the profile, which goes on for that many ticks.
Folded profile_around_birth(Child& family, const Arguments& options, uint64_t ticks) {
  // Its stops count the ticks.
  const RunningTarget metronome("load", {"1", "0"});
  Profiler profiler(Arguments{family.id(), metronome.id(), "--children"} + options);
  profiler.await_stops(metronome, 2);
  family.send("\n");
  family.await("born");
  profiler.await_stops(metronome, ticks);
  return profiler.interrupt();
}

TEST(Record, ChildrenIncludesThoseBornLater) {
  RunningTarget target("family");
  EXPECT_EQ(folded_profile({target.id(), "-n", "3"}).count("early_child"), 0U);

  const Folded profile = profile_around_birth(target, {}, 10);
  EXPECT_GT(profile.count("main;early_child"), 0U) << profile;
  EXPECT_GT(profile.count("late_child;late_grandchild"), 0U) << profile;
}

TEST(Record, ChildrenIncludesOneWhoseParentSleepsBeforeItsSampleComes) {
  RunningTarget target("family", {"100"});
  Profiler profiler({target.id(), "--children", "-r", "1000"});
  profiler.await_open("/schedstat", 2);
  target.send("\n");
  target.await("born");
  profiler.await_open("/schedstat", 102);
  const Folded profile = profiler.interrupt();
  EXPECT_GE(profile.count("main;relay"), 100U) << profile;
}

TEST(Record, ChildrenIncludesOneThatASleepingThreadInherits) {
  RunningTarget target("family", {"thread"});
  const Folded profile = profile_around_birth(target, {"-r", "10"}, 15);
  EXPECT_GT(profile.count("brief_parent;late_grandchild"), 0U) << profile;
}

TEST(Record, DurationIsWallClockTimeWhateverTheRate) {
  const RunningTarget target("split");
  EXPECT_EQ(folded_profile({target.id(), "-d", "200ms", "-r", "0.01"}).total(), 1U);
  // No machine makes 10,000 stops a second within the budget, and none is made up for.
  const Outcome outcome = run_hotstack({target.id(), "-d", "0.5", "-r", "10000"});
  EXPECT_THAT(outcome.out, ContainsRegex("1 thread +[5-9][0-9][0-9] ms at"));
  EXPECT_THAT(outcome.out, ContainsRegex("missed|lowered"));
}

TEST(Record, ACrowdedMachineLosesNeitherTheBusyThreadsNorTheCountOfTicks) {
  REQUIRE_PROGRAM("jq");
  const RunningTarget target("load", {"48", "0"});
  const std::string saved = run_hotstack({target.id(), "-d", "0.5", "-f", "json"}).out;
  EXPECT_EQ(run({"jq", R"((.stats | .ticks + .missed_ticks + .spared_ticks >= 48) and
                          any(.threads[].runs.state[]; . == "running"))"},
                saved)
                .out,
            "true\n");
}

TEST(Record, SignalsEndTheSamplingAndTheResultIsWhole) {
  const RunningTarget target("load", {"1", "1"});
  for (const int signal : {SIGINT, SIGTERM}) {
    Profiler profiler({target.id()});
    profiler.await_stops(target, 10);
    const Folded profile = profiler.interrupt(signal);
    EXPECT_GT(profile.count("busy"), 0U);
    EXPECT_EQ(profile.total(), 3 * profile.count("busy")) << profile;
  }
}

TEST(Record, TheTargetsExitEndsTheSamplingEvenAtALowRate) {
  for (const std::string rate : {"99", "0.01"}) {
    RunningTarget target("load", {"0", "1"});
    Profiler profiler({target.id(), "-r", rate});
    profiler.await_open("/targets/load", 1);
    profiler.await_rest();
    target.signal(SIGKILL);
    const Outcome outcome = profiler.finish();
    EXPECT_EQ(outcome.status, 0) << outcome.err;
    EXPECT_GT(Folded(outcome.out).count("main"), 0U) << outcome.out;
  }
}

TEST(Record, ProgressShowsOnlyOnATerminal) {
  const RunningTarget target("split");
  EXPECT_EQ(run_hotstack({target.id(), "-d", "0.4"}).err, "");

  int ours = -1;
  int theirs = -1;
  ASSERT_EQ(openpty(&ours, &theirs, nullptr, nullptr, nullptr), 0);
  const Fd terminal(ours);
  const Fd other_end(theirs);
  Child profiler({"env", "TERM=xterm", kHotstack, target.id(), "-d", "0"},
                 [&] { dup2(theirs, STDERR_FILENO); });
  std::string shown(200, '\0');
  shown.resize(read(ours, shown.data(), shown.size()));
  EXPECT_THAT(shown, StartsWith("\rSampling "));
  profiler.signal(SIGINT);
  EXPECT_THAT(profiler.finish().out, AllOf(HasSubstr(" main "), Not(HasSubstr("Sampling "))));
}

// The shell's `await_samples PID` spins until that busy process has been stopped 20 times more. It
// counts between its reads, since a thread that is mostly in the kernel is not stopped.
const std::string kAwaitSamples = R"(
    count_stops() {
      while read -r key n; do [ $key = voluntary_ctxt_switches: ] && stops=$n; done </proc/$1/status
    }
    await_samples() {
      count_stops $1; goal=$((stops + 20))
      while [ $stops -lt $goal ]; do
        i=0; while [ $i -lt 10000 ]; do i=$((i + 1)); done
        count_stops $1
      done
    }
)";

TEST(Command, KeepsItsStatusAndItsOutputStaysOutOfTheProfile) {
  const std::string script = kAwaitSamples + "cat; await_samples $$; exit 5";
  const Outcome outcome = run({kHotstack, "-f", "folded", "--", "sh", "-c", script}, "input\n");
  EXPECT_EQ(outcome.status, 5);
  EXPECT_EQ(outcome.err.substr(0, 6), "input\n");
  EXPECT_GT(Folded(outcome.out).total(), 0U);

  const TempDir folder;
  const Outcome to_file =
      run_hotstack({"-o", folder / "p.txt", "--", "sh", "-c", "echo o; kill $$"});
  EXPECT_EQ(to_file.status, 128 + SIGTERM);
  EXPECT_EQ(to_file.out, "o\n");
}

TEST(Command, IsSampledWithItsChildrenAndOrphans) {
  const std::string script =
      kAwaitSamples +
      "orphan=$(\"$0\" plain spin >&2 & echo $!); await_samples $orphan; kill $orphan";
  const Folded profile = folded_profile({"--", "sh", "-c", script, target_path("shapes")});
  EXPECT_GT(profile.count("main;plain;inner;stay"), 0U) << profile;
}

TEST(Command, IsAwaitedAfterTheProfileIsWritten) {
  const TempDir folder;
  Child profiler(
      {kHotstack, "-n", "2", "-o", folder / "p.folded", "--", "sh", "-c", "read x; exit 3"});
  ASSERT_TRUE(eventually([&] { return access((folder / "p.folded").c_str(), F_OK) == 0; }));
  profiler.send("\n");
  EXPECT_EQ(profiler.finish().status, 3);
}

TEST(Command, DoesNotKeepTheProfilesPipeOpen) {
  Child profiler({"sh", "-c",
                  R"("$0" -n 2 -f folded -- sh -c 'read x' | { cat >/dev/null; echo ready; })",
                  kHotstack});
  EXPECT_NO_THROW(profiler.await());
  profiler.send("\n");
  EXPECT_EQ(profiler.finish().status, 0);
}

TEST(Command, GetsCtrlCAndNoBlockedSignal) {
  const TempDir folder;
  Child profiler(
      {kHotstack, "-o", folder / "p.folded", "--", "sh", "-c",
       "trap 'exit 9' INT; grep SigBlk /proc/self/status; echo pid $$; while :; do :; done"});
  EXPECT_EQ(profiler.await("SigBlk:"), "0000000000000000");
  // Its loop gives way only for a sample.
  const pid_t command = std::stoi(profiler.await("pid"));
  const auto stops = [&] { return voluntary_switches(command); };
  ASSERT_TRUE(eventually([&, before = stops()] { return stops() > before + 20; }));
  kill(-profiler.pid(), SIGINT);
  EXPECT_EQ(profiler.finish().status, 9);
  EXPECT_GT(Folded(folder.read("p.folded")).total(), 0U);
}

TEST(Command, TheDemoShowsItsLoop) {
  const Outcome outcome = run_hotstack({"--", HOTSTACK_BUILD_DIR "/stuck-demo"});
  EXPECT_EQ(outcome.status, 0);
  EXPECT_THAT(outcome.out, ContainsRegex("Running: .*demo::insert.*Waiting: .*worker-\\{0..3\\}"));
}

}  // namespace
}  // namespace hotstack::test
