#include <gmock/gmock.h>

#include "support/hotstack.h"
#include "support/on_cpu.h"
#include "support/require.h"
#include "support/temp_dir.h"

namespace hotstack::test {
namespace {

using testing::HasSubstr;

// With this many samples, 4 points are more than four standard deviations.
TEST(Accuracy, AKnownSplitShowsWithinFourPoints) {
  const RunningTarget target("split");
  const Folded profile = folded_on_cpu(target, 3000, {"-r", "500"}, 0.9);
  EXPECT_NEAR(profile.share("sixty"), 0.6, 0.04) << profile;
  EXPECT_NEAR(profile.share("thirty"), 0.3, 0.04) << profile;
  EXPECT_NEAR(profile.share("ten"), 0.1, 0.04) << profile;
}

TEST(Accuracy, SystemCallsDoNotAttractSamples) {
  const RunningTarget target("alternate");
  const Folded profile = folded_on_cpu(target, 800, {"-r", "300"}, 0.9);
  EXPECT_GE(profile.share("work"), 0.85) << profile;
}

TEST(Accuracy, StrippedRedisUnderLoadGoesThroughFlamegraph) {
  const std::string flamegraph = "/usr/share/perl5/Devel/NYTProf/flamegraph.pl";
  REQUIRE_PROGRAM("redis-server");
  REQUIRE_MORE(access(flamegraph.c_str(), R_OK) == 0, "flamegraph.pl");
  const TempDir folder;
  const std::string socket = folder / "socket";
  const Child server({"redis-server", "--port", "0", "--unixsocket", socket, "--save", "", "--dir",
                      folder.path()});
  ASSERT_TRUE(eventually([&] { return run({"redis-cli", "-s", socket, "ping"}).out == "PONG\n"; }));
  const Child load(
      {"sh", "-c", "exec redis-benchmark -s $0 -t set,get -P 16 -l >/dev/null", socket});
  ASSERT_TRUE(eventually([&] { return run({"redis-cli", "-s", socket, "dbsize"}).out != "0\n"; }));

  std::string text;
  const auto add = [&](const Arguments& part) {
    text += run_hotstack(part + Arguments{"--cpu", "-r", "200", "-f", "folded"}).out;
  };
  // It also waits for its client.
  sample_on_cpu(server, 400, add, 0.2);
  const Folded profile(text);
  EXPECT_EQ(profile.count("[truncated]"), 0U) << profile;
  EXPECT_GT(profile.share("main;aeMain"), 0.9) << profile;
  EXPECT_GT(profile.count("processCommand;call"), 0U) << profile;

  const Outcome graph = run({"perl", flamegraph}, text);
  EXPECT_EQ(graph.err, "");
  EXPECT_THAT(graph.out, HasSubstr("<title>all (" + std::to_string(profile.total())));
  EXPECT_THAT(graph.out, HasSubstr("<title>processCommand ("));
}

}  // namespace
}  // namespace hotstack::test
