// Sleepers are read without a stop, and on aarch64 without their link register. The debuggers,
// which stop them and have all registers, are the judges.
#include <gmock/gmock.h>

#include <algorithm>
#include <regex>

#include "e2e_runtimes/recorded.h"
#include "os/parse.h"
#include "support/require.h"

namespace hotstack::test {
namespace {

// By thread, how many frames with an address a debugger's text has.
std::map<pid_t, size_t> depths_in(std::string_view text) {
  const std::regex heading(R"((?:^TID|LWP|^Thread 1 \(process) (\d+))");
  const std::regex frame(R"(^#(0 |\d+ +0x0*[1-9a-f]))");
  std::map<pid_t, size_t> depths;
  for (pid_t tid = 0; !text.empty();) {
    const std::string line(take_until(text, '\n'));
    if (std::smatch match; std::regex_search(line, match, heading)) tid = std::stoi(match[1]);
    if (std::regex_search(line, frame)) ++depths[tid];
  }
  return depths;
}

class BesideDebuggers : public testing::TestWithParam<const char*> {};

TEST_P(BesideDebuggers, ASleepingProgramHasAllItsFrames) {
  REQUIRE_PROGRAM("eu-stack");
  REQUIRE_PROGRAM("gdb");
  Child program({"sh", "-c", std::string("echo ready; exec ") + GetParam()});
  program.await();
  ASSERT_TRUE(eventually([&] { return state_letter(program.pid()) == 'S'; }));
  await_settled(program.pid());
  const Recorded dump({"dump", program.id()});
  std::map<pid_t, size_t> depths;
  for (const SeenStack& stack : dump.stacks) {
    EXPECT_EQ(stack.end, StackEnd::root) << dump;
    EXPECT_THAT(stack.path(), testing::Not(testing::HasSubstr("[unknown]")));
    depths[stack.tid] = std::ranges::count(stack.frames, false, &Frame::inlined);
  }

  const std::string listed = run({"eu-stack", "-p", program.id()}).out;
  EXPECT_EQ(depths, depths_in(listed)) << dump << listed;
  // Without debug information, gdb adds no frames for inlined and tail calls.
  const std::string traced =
      run({"gdb", "-nx", "-batch", "-iex", "set debug-file-directory /nowhere", "-ex",
           "set backtrace past-main", "-ex", "thread apply all bt", "-p", program.id()})
          .out;
  EXPECT_EQ(depths, depths_in(traced)) << dump << traced;
}

INSTANTIATE_TEST_SUITE_P(Programs, BesideDebuggers,
                         testing::Values("cat", "sleep 1000", "awk /x/", "sed s/x/y/", "sort",
                                         "jq .", "tar t", "xz -T2", "grep x", "tail -f /etc/passwd",
                                         "ip monitor", "timeout 1000 cat"));

}  // namespace
}  // namespace hotstack::test
