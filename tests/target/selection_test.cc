#include "target/selection.h"

#include <gmock/gmock.h>
#include <unistd.h>

#include <climits>
#include <csignal>

#include "os/tasks/helper.h"
#include "support/child.h"
#include "support/compiled.h"
#include "support/require.h"

namespace hotstack {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

std::string failure_to_select(const std::vector<pid_t>& pids) {
  std::vector<std::string> warnings;
  try {
    select_targets({.pids = pids}, warnings);
  } catch (const Error& error) {
    return error.what();
  }
  return "";
}

TEST(Selection, ThreadIdsLimitTheirProcessAndDuplicatesMerge) {
  const test::TempDir folder;
  test::shell(folder, "gcc -pthread -DPROGRAM=a -DLIBRARY=b \"$PROGRAMS/contained.c\" -o job");
  test::Child job({folder / "job", "idle"});
  job.await();
  std::vector<pid_t> threads = *ProcDir::open(job.pid())->list_ids("task");
  std::erase(threads, job.pid());
  const pid_t thread = threads.at(0);

  std::vector<std::string> warnings;
  std::vector<Target> targets = select_targets({.pids = {thread, INT_MAX, thread}}, warnings);
  ASSERT_EQ(targets.size(), 1);
  EXPECT_EQ(targets[0].pid, job.pid());
  EXPECT_THAT(targets[0].only_threads, ElementsAre(thread));
  EXPECT_THAT(warnings, ElementsAre("no such process: 2147483647"));
  for (const auto& pids : {std::vector{thread, job.pid()}, std::vector{job.pid(), thread}}) {
    targets = select_targets({.pids = pids}, warnings);
    ASSERT_EQ(targets.size(), 1);
    EXPECT_THAT(targets[0].only_threads, IsEmpty());
  }
}

TEST(Selection, WhatCannotBeProfiledIsCalledByItsName) {
  const test::Child zombie({"true"});
  ASSERT_TRUE(test::eventually([&] { return ProcDir::open(zombie.pid())->status()->dead(); }));
  EXPECT_THAT(failure_to_select({zombie.pid()}), HasSubstr("zombie"));
  EXPECT_THAT(failure_to_select({getpid()}), HasSubstr("hotstack itself"));
  EXPECT_THAT(failure_to_select({INT_MAX, getpid()}),
              testing::AllOf(HasSubstr("no such process"), HasSubstr("itself")));
}

TEST(Selection, KernelThreadIsCalledThat) {
  REQUIRE(read_file("/proc/2/comm").value_or("") == "kthreadd\n", "needs the host's pids");
  EXPECT_THAT(failure_to_select({2}), HasSubstr("kernel thread"));
}

TEST(Helper, ThatHangsIsGivenUpAndOneThatDiesIsReported) {
  const HelperOutput hung =
      run_helper([] { return pause(); }, std::chrono::milliseconds(50), test::kDeadline);
  EXPECT_FALSE(hung.finished);
  const auto die = [] {
    write_all(STDOUT_FILENO, "so far");
    return raise(SIGKILL);
  };
  const HelperOutput dead = run_helper(die, test::kDeadline, test::kDeadline);
  EXPECT_EQ(dead.status, 128 + SIGKILL);
  EXPECT_EQ(dead.bytes, "so far");
}

}  // namespace
}  // namespace hotstack
