#include <gmock/gmock.h>

#include <csignal>

#include "os/parse.h"
#include "support/hotstack.h"
#include "support/require.h"
#include "support/temp_dir.h"

namespace hotstack::test {
namespace {

using testing::AllOf;
using testing::HasSubstr;
using testing::Not;

TEST(ExitedMainThread, HidesNeitherSocketsNorTheRank) {
  Child target({"env", "PMI_RANK=3", target_path("look_alike"), "headless"});
  target.await();
  ASSERT_TRUE(eventually([&] { return state_letter(target.pid()) == 'Z'; }));
  EXPECT_THAT(run_hotstack({"dump", target.id(), "--ranks", "3"}).out, HasSubstr("TCP 127.0.0.1:"));
}

TEST(LookAlike, AForkThatSleepsDoesNotWaitForAnExec) {
  REQUIRE_ROOT();
  const RunningTarget target("look_alike", {"slow_fork"});
  target.await_state("SD");
  EXPECT_THAT(run_hotstack({target.id(), "-d", "1.3", "--top", "0"}).out,
              AllOf(HasSubstr("_Fork"), Not(HasSubstr("Stuck fork"))));
}

TEST(LookAlike, AProcessThatWaitsInItsExitIsNoZombie) {
  REQUIRE_ROOT();
  const RunningTarget parent("look_alike", {"exiting"});
  const Outcome outcome = run_hotstack({"dump", parent.greeting()});
  EXPECT_EQ(outcome.status, 1);
  EXPECT_THAT(outcome.err, HasSubstr("it is exiting"));
}

// The kernel hangs up a group with a stopped member when an exit orphans it. Under setsid, as under
// cron, the group is an orphan from the start.
TEST(NoHarm, TheEndOfAProfileHangsNobodyUp) {
  const TempDir folder;
  const Outcome outcome =
      run({"setsid", "--fork", "--wait", kHotstack, "-o", folder / "out.txt", "--", "sh", "-c",
           "exec $0 stops_child >$1 2>&1", target_path("look_alike"), folder / "said"});
  const std::string said = folder.read("said");
  const auto child = parse_integer<pid_t>(trim(std::string_view(said).substr(said.find(' '))));
  ASSERT_TRUE(child) << outcome.err;
  EXPECT_EQ(state_letter(*child), 'T');
  if (state_letter(*child) == 'T') kill(*child, SIGKILL);
}

TEST(BadInput, AnOptionThatWouldDoNothingIsRefused) {
  for (const Arguments& arguments : {Arguments{"watch", "--kill-after", "1", "--", "true"},
                                     {"watch", "--check-interval", "1", "--", "true"},
                                     {"--debuginfod-timeout", "1", "--", "true"},
                                     {"dump", "--core", "core", "--children"},
                                     {"doctor", "--ranks", "1"}}) {
    const Outcome outcome = run_hotstack(arguments);
    EXPECT_EQ(outcome.status, 2) << arguments[1] << ": " << outcome.err;
  }
}

TEST(Record, OfAnIdleParentSuggestsItsChildrenOnATerminal) {
  REQUIRE_PROGRAM("script");
  Child parent({"sh", "-c", "sleep 1000 & echo ready; wait"});
  parent.await();
  const std::string command = kHotstack + " dump " + parent.id();
  EXPECT_THAT(run({"script", "-qec", command, "/dev/null"}).out, HasSubstr("--children samples"));
  EXPECT_THAT(run({"sh", "-c", command}).err, Not(HasSubstr("--children")));
}

}  // namespace
}  // namespace hotstack::test
