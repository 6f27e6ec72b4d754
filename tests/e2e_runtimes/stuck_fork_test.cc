// A JVM starts a program, and the new process hangs in the close of a file that it inherited.
#include <gmock/gmock.h>

#include "os/proc/proc_dir.h"
#include "support/hotstack.h"
#include "support/require.h"
#include "support/temp_dir.h"

namespace hotstack::test {
namespace {

using testing::AllOf;
using testing::HasSubstr;

class JvmFork : public testing::TestWithParam<std::string> {};

// The process that a thread other than the main one has forked.
pid_t forked_by_java(pid_t jvm) {
  for (const pid_t tid : threads_of(jvm)) {
    const std::string path = "/proc/" + std::to_string(jvm) + "/" + task_path(tid, "children");
    const std::vector<pid_t> children = parse_ids(read_file(path).value_or(""));
    if (tid != jvm && !children.empty()) return children[0];
  }
  return 0;
}

TEST_P(JvmFork, OneCommandOnEitherProcessLeadsToTheFile) {
  REQUIRE_ROOT();
  REQUIRE_PROGRAM("java");
  REQUIRE(access("/dev/fuse", W_OK) == 0, "needs FUSE");
  const TempDir folder;
  Child jvm({target_path("stalled_close"), folder.path(), "java", "-Xshare:auto",
             "-XX:-UsePerfData", "-XX:TieredStopAtLevel=1",
             "-Djdk.lang.Process.launchMechanism=" + GetParam(), "-cp", target_path("java"),
             "Launch", folder / "log"});
  jvm.await("ready");
  std::string child;
  ASSERT_TRUE(eventually([&] {
    child = std::to_string(forked_by_java(jvm.pid()));
    const auto stat = parse_stat(read_file("/proc/" + child + "/stat").value_or(""));
    return stat && stat->state != 'R' && age_of(*stat) > std::chrono::milliseconds(1100);
  }));

  const auto tells_the_cause =
      AllOf(HasSubstr("Stuck fork: process " + child), HasSubstr("It waits in close on fd "),
            HasSubstr(folder / "log"), HasSubstr("of type fuse"), HasSubstr("fuse_flush"));
  EXPECT_THAT(run_hotstack({"dump", jvm.id()}).out,
              AllOf(tells_the_cause, HasSubstr("waits for that exec in Launch.runScript")));
  EXPECT_THAT(run_hotstack({child, "-n", "5"}).out, tells_the_cause);
}

INSTANTIATE_TEST_SUITE_P(, JvmFork, testing::Values("POSIX_SPAWN", "FORK", "VFORK"),
                         [](const auto& test) { return test.param; });

}  // namespace
}  // namespace hotstack::test
