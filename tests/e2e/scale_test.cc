// Targets with very many threads, processes or mappings.
#include <gmock/gmock.h>

#include <csignal>

#include "os/parse.h"
#include "os/proc/proc_dir.h"
#include "support/watching.h"

namespace hotstack::test {
namespace {

TEST(ThousandsOfSleepers, CountFromTheFirstTickHoweverShortTheRecording) {
  const RunningTarget target("load", {"1", "2000"});
  await_sleepers(target, 2001);
  const Folded profile = folded_profile({target.id(), "-d", "0.2"});
  const uint64_t ticks = profile.count("main");
  EXPECT_GT(ticks, 0U) << profile;
  EXPECT_EQ(profile.count("sleeper"), 2000 * ticks) << profile;
  EXPECT_GT(profile.count("busy"), 0U) << profile;
}

TEST(ThousandsOfSleepers, OneThatWakesIsSeenThoughItMayNotHaveBeenReadYet) {
  RunningTarget target("load", {"1", "2000"});
  Profiler profiler({target.id(), "--cpu"});
  profiler.await_stops(target, 1);
  target.send("wake\n");
  target.await("woke");
  await_sleepers(target, 2001);
  EXPECT_GT(profiler.interrupt().count("sleeper;awake"), 0U);
}

TEST(ManyProcesses, OneThatWakesOrEndsIsSeen) {
  const RunningTarget crowd("crowd", {"80"});
  const RunningTarget metronome("load", {"1", "0"});
  RunningTarget waker("load", {"0", "1"});
  Profiler profiler({crowd.id(), metronome.id(), waker.id(), "--children"});
  profiler.await_stops(metronome, 20);
  const auto children = read_file("/proc/" + crowd.id() + "/" + task_path(crowd.pid(), "children"));
  kill(parse_ids(*children).at(7), SIGKILL);
  waker.send("wake\n");
  waker.await("woke");
  await_sleepers(waker, 2);
  const Folded profile = profiler.interrupt();
  EXPECT_GT(profile.count("sleeper;awake"), 0U) << profile;
  EXPECT_LT(profile.count("read_config") * 79, profile.count("await_work")) << profile;
}

TEST(ManyMappings, LeaveTheStackWhole) {
  const RunningTarget target("many_mappings", {"20000"});
  const Folded profile = folded_profile({target.id(), "-n", "20"});
  EXPECT_GT(profile.count("_start"), 0U) << profile;
  EXPECT_EQ(profile.count("main"), profile.count("_start")) << profile;
}

}  // namespace
}  // namespace hotstack::test
