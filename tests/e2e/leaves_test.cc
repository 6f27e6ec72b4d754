#include <gmock/gmock.h>

#include "support/hotstack.h"
#include "support/processes.h"

namespace hotstack::test {
namespace {

class SleepersInLeaves : public testing::TestWithParam<std::string> {};

TEST_P(SleepersInLeaves, HaveTheirCallersAndNoWrongLine) {
  const RunningTarget target(GetParam());
  await_settled(target.pid());
  const Folded stacks = folded_profile({target.id(), "-n", "1", "--no-inline"});
  for (const char* frames :
       {"run;in_mutex", "run;directly;syscall", "run;in_second_call;syscall",
        "run;through_jump;syscall", "run;with_buffer;syscall", "through_pointer;syscall",
        "dispatch;as_method;syscall", "main;syscall"}) {
    EXPECT_EQ(stacks.count(frames), 1U) << frames << " is not in\n" << stacks;
  }
  EXPECT_EQ(stacks.count("[truncated]"), 0U) << stacks;

  const std::string report = run_hotstack({"dump", target.id(), "--top", "0"}).out;
  EXPECT_THAT(report, testing::ContainsRegex("directly +leaves.c:15\n"));
  EXPECT_THAT(report, testing::ContainsRegex("in_second_call +(leaves.c(:19)?|leaves[a-z_]*)\n"));
}

INSTANTIATE_TEST_SUITE_P(, SleepersInLeaves, testing::Values("leaves", "leaves_static"),
                         [](const auto& test) { return test.param; });

}  // namespace
}  // namespace hotstack::test
