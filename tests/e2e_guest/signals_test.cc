// Signals to hotstack, and the signals and limits that its command starts with.
#include <gmock/gmock.h>

#include <csignal>
#include <filesystem>

#include "e2e_guest/sampling.h"
#include "support/hotstack.h"
#include "support/temp_dir.h"

namespace hotstack::test {
namespace {

using testing::HasSubstr;

TEST(EndingSignal, SavesTheRecording) {
  const RunningTarget target("tenant", {"0", "1"});
  for (const int signal : {SIGHUP, SIGQUIT, SIGUSR1, SIGALRM, SIGXCPU}) {
    Child profiler({kHotstack, target.id(), "-d", "0", "-f", "folded"});
    await_sampling(profiler.pid());
    profiler.signal(signal);
    const Outcome outcome = profiler.finish();
    EXPECT_EQ(outcome.status, 0) << signal;
    EXPECT_GT(Folded(outcome.out).count("main"), 0U) << signal;
  }
}

TEST(EndingSignal, IsIgnoredUnderNohup) {
  const RunningTarget target("tenant", {"0", "0"});
  Child profiler({"nohup", kHotstack, target.id(), "-n", "50", "-f", "folded"});
  await_sampling(profiler.pid());
  profiler.signal(SIGHUP);
  EXPECT_EQ(Folded(profiler.finish().out).total(), 50U);
}

TEST(EndingSignal, ForHotstackAloneLeavesTheCommandRunning) {
  for (const int signal : {SIGTERM, SIGHUP}) {
    const TempDir folder;
    Child profiler({kHotstack, "-o", folder / "p.folded", "--", target_path("tenant"), "0", "0"});
    await_sampling(profiler.pid());
    profiler.signal(signal);
    ASSERT_TRUE(eventually([&] { return state_letter(profiler.pid()) == 'Z'; }));
    profiler.send("fork 0\n");
    EXPECT_EQ(profiler.await("done"), "0");
    profiler.close_input();
    EXPECT_EQ(profiler.finish().status, 128 + signal);
    EXPECT_GT(Folded(folder.read("p.folded")).total(), 0U);
  }
}

TEST(EndingSignal, ForTheWholeGroupIsTheCommandsToHandle) {
  const TempDir folder;
  Child profiler({kHotstack, "-o", folder / "p.folded", "--", "sh", "-c",
                  "trap 'read x; exit 3' TERM; echo ready; read x"});
  profiler.await("ready");
  kill(-profiler.pid(), SIGTERM);
  ASSERT_TRUE(eventually([&] { return std::filesystem::exists(folder / "p.folded"); }));
  profiler.send("\n");
  EXPECT_EQ(profiler.finish().status, 3);
}

TEST(StartedCommand, HasTheSignalsAndLimitsThatHotstackWasGiven) {
  const TempDir folder;
  const Arguments given = {"prlimit", "--nofile=100:", "env", "--block-signal=USR2,TERM,TSTP",
                           "--ignore-signal=CHLD,PIPE,TTOU"};
  const Arguments show = {"grep",
                          "-hE",
                          "^(Sig(Blk|Ign)|THP|Max open|[0-9]+$)",
                          "/proc/self/status",
                          "/proc/self/limits",
                          "/proc/self/oom_score_adj"};
  const std::string alone = run(given + show).out;
  ASSERT_THAT(alone, HasSubstr("SigBlk"));
  for (const Arguments& way :
       {Arguments{"-o", folder / "p.txt"}, {"watch", "--dir", folder.path()}}) {
    const Outcome outcome = run(given + Arguments{kHotstack} + way + Arguments{"--"} + show);
    EXPECT_EQ(outcome.status, 0);
    EXPECT_EQ(outcome.out, alone);
  }
}

TEST(StartedCommand, ThatCannotBeRunGivesAWatchTheStatusOfAShell) {
  const TempDir folder;
  const Arguments watch = {"watch", "--dir", folder.path(), "--"};
  EXPECT_EQ(run_hotstack(watch + Arguments{folder / "missing"}).status, 127);
  EXPECT_EQ(run_hotstack(watch + Arguments{folder.write("plain", "")}).status, 126);
}

}  // namespace
}  // namespace hotstack::test
