#include <gmock/gmock.h>

#include "support/on_cpu.h"
#include "support/require.h"
#include "support/temp_dir.h"
#include "support/watching.h"

namespace hotstack::test {
namespace {

using testing::HasSubstr;

TEST(Lifecycles, ThreadsThatComeAndGoAreSampled) {
  const RunningTarget target("lifecycle", {"churn"});
  std::string text;
  sample_on_cpu(target, 500, [&](const Arguments& part) {
    const Outcome outcome = run_hotstack(part + Arguments{"-r", "500", "-f", "folded"});
    EXPECT_EQ(outcome.err, "");
    text += outcome.out;
  });
  const Folded profile(text);
  EXPECT_GT(profile.count("short_lived"), 0U) << profile;
  EXPECT_LT(profile.share("[truncated]"), 0.01) << profile;
}

TEST(Lifecycles, AnExitIsNotPutBelowTheCallBeforeIt) {
  REQUIRE_ROOT();
  const std::string script =
      "import mmap, os\n"
      "pages = mmap.mmap(-1, 512 << 20, mmap.MAP_SHARED | mmap.MAP_POPULATE)\n"
      "os._exit(0)";
  const Folded profile =
      folded_profile({"--cpu", "--kernel", "-r", "1000", "--", "/usr/bin/python3", "-c", script});
  uint64_t exiting = 0;
  for (const auto& [stack, count] : profile.stacks) {
    if (stack.find("do_exit") == std::string::npos) continue;
    exiting += count;
    EXPECT_THAT(stack, testing::MatchesRegex(R"(((.*;)?[^;]*_exit;)?([^;]*_\[k\];?)+)"));
  }
  EXPECT_GT(exiting, 0U) << profile;
}

TEST(Lifecycles, AQuietThreadThatAnotherRenamesHasItsNewName) {
  const RunningTarget target("odd_threads", {"renames"});
  EXPECT_THAT(run_hotstack({target.id(), "-d", "3"}).out, testing::HasSubstr("renamed"));
}

TEST(Lifecycles, FilesThatNoProcessMapsAnyMoreAreClosed) {
  const TempDir folder;
  // A file is closed once its names have been read, which may lag.
  const std::string script = R"(for i in $(seq 120); do cp /bin/sleep $0/$i; $0/$i 0.02; done
    held() { ls -l /proc/$PPID/fd 2>/dev/null | grep -c $0/; }
    for i in $(seq 600); do [ $(held) -lt 50 ] && break; sleep 0.1; done; held)";
  const Outcome outcome =
      run_hotstack({"-r", "300", "-o", "/dev/null", "--", "sh", "-c", script, folder.path()});
  EXPECT_THAT(std::stoi(outcome.out), testing::AllOf(testing::Gt(0), testing::Lt(50)));
}

TEST(Lifecycles, ExecFromAnyThreadIsFollowed) {
  RunningTarget target("lifecycle", {"exec", "100"});
  Profiler profiler({target.id(), "-r", "2000"});
  profiler.await_open("/targets/lifecycle", 1);
  target.send("\n");
  target.await("done");
  profiler.await_stops(target, 20);
  profiler.signal(SIGINT);
  const Outcome outcome = profiler.finish();
  EXPECT_EQ(outcome.status, 0);
  EXPECT_THAT(outcome.err, testing::Not(HasSubstr("traces process")));
  const Folded profile(outcome.out);
  EXPECT_GT(profile.count("exec_again"), 0U) << profile;
  EXPECT_GT(profile.count("main;exec_chain;after_last_exec"), 0U) << profile;
}

TEST(Lifecycles, ADumpNeverTakesAnExecForTheEnd) {
  RunningTarget target("lifecycle", {"exec", "1000000"});
  target.send("\n");
  int succeeded = 0;
  for (int i = 0; i < 30; ++i) {
    const Outcome outcome = run_hotstack({"dump", target.id(), "-f", "json"});
    EXPECT_THAT(outcome.err, testing::Not(testing::ContainsRegex("ended before|refused|zombie")));
    EXPECT_THAT(outcome.out, testing::Not(testing::ContainsRegex("\"exited\": ?true")));
    succeeded += outcome.status == 0 ? 1 : 0;
  }
  EXPECT_GT(succeeded, 0);
}

TEST(Lifecycles, ExecOfAnotherProgramAtTheSameAddressesGetsItsOwnNames) {
  const Folded profile = folded_profile(
      {"-r", "500", "--", target_path("becomes"), target_path("becomes_other"), "/bin/true"});
  EXPECT_GT(profile.count("main;first_program"), 0U) << profile;
  EXPECT_GT(profile.count("main;other_program"), 0U) << profile;
}

TEST(Lifecycles, AProcessOutlivesItsMainThread) {
  const RunningTarget target("lifecycle", {"main_exits"});
  target.await_state("Z");
  await_sleepers(target, 1);
  const Folded profile = folded_profile({target.id(), "-n", "5"});
  EXPECT_EQ(profile.count("sleeping_survivor;pause"), 5U) << profile;
  EXPECT_EQ(profile.total(), 10U) << profile;
  EXPECT_EQ(profile.count("[truncated]"), 0U) << profile;
}

TEST(Lifecycles, AnIoUringWorkerHasNoUserStack) {
  const RunningTarget target("lifecycle", {"io_uring"});
  REQUIRE(target.greeting().empty(), "needs io_uring");
  const Folded profile = folded_profile({target.id(), "-n", "50"});
  EXPECT_EQ(profile.count("[kernel]"), 50U) << profile;
  EXPECT_EQ(profile.count("main"), 50U) << profile;
}

TEST(Lifecycles, ANewcomerWithTheSamePidIsNeverSampled) {
  REQUIRE_ROOT();
  // hotstack and its worker are held still while the pid changes hands.
  const std::string script = R"(
    await() { until eval "$1"; do sleep 0.01; done; }
    "$1" plain sleep >/dev/null & old=$!
    "$1" recursion sleep >/dev/null & other=$!
    await "grep -q '^7 ' /proc/$old/syscall"
    "$0" $old $other -d 0 -f folded & front=$!
    await 'worker=$(tr -d " " </proc/$front/task/$front/children); ls -l /proc/$worker/fd 2>&1 | grep -q libc'
    await '! grep -q "^State:.[RD]" /proc/$worker/task/*/status'
    kill -STOP $front $worker
    kill $old; wait $old
    echo $((old - 1)) >/proc/sys/kernel/ns_last_pid
    "$1" alloca spin >/dev/null & new=$!
    [ $new = $old ] || exit 9
    kill -CONT $front $worker
    sleep 0.5
    grep ^voluntary /proc/$new/status >&2
    kill $front; wait $front)";
  const Outcome outcome = run({"unshare", "--pid", "--fork", "--mount-proc", "sh", "-c", script,
                               kHotstack, target_path("shapes")});
  EXPECT_EQ(outcome.status, 0) << outcome.err;
  const Folded profile(outcome.out);
  EXPECT_GT(profile.count("main;plain"), 0U) << profile;
  EXPECT_EQ(profile.count("with_alloca"), 0U) << profile;
  EXPECT_THAT(outcome.err, testing::ContainsRegex("voluntary_ctxt_switches:\t[0-9]\n"));
}

bool is_traced(const Child& target, pid_t tid) {
  const std::string path = "/proc/" + target.id() + "/task/" + std::to_string(tid) + "/status";
  return read_file(path).value_or("").find("TracerPid:\t0\n") == std::string::npos;
}

TEST(AnotherTracer, StraceLeavesSleepersReadableAndRunningThreadsFallBackToPerfEvents) {
  REQUIRE_PROGRAM("strace");
  const RunningTarget target("load", {"1", "2"});
  const Child strace({"strace", "-f", "-o", "/dev/null", "-p", target.id()});
  for (const pid_t tid : threads_of(target.pid())) {
    ASSERT_TRUE(eventually([&] { return is_traced(target, tid) && state_letter(tid) != 't'; }));
  }
  const Outcome outcome = with_a_cpu(target, [&] {
    return run_hotstack({target.id(), "-n", "20", "-f", "folded"});
  });
  EXPECT_THAT(outcome.err, HasSubstr("strace (pid " + strace.id() + ")"));
  EXPECT_EQ(Folded(outcome.out).count("sleeper"), 40U) << outcome.out;
  EXPECT_EQ(Folded(outcome.out).count("busy"), 20U) << outcome.out;
}

TEST(AnotherTracer, ThreadsThatGdbHoldsAreSampled) {
  REQUIRE_PROGRAM("gdb");
  const RunningTarget target("load", {"1", "2", "clockless"});
  const Child gdb({"gdb", "-nx", "-q", "-readnever", "-p", target.id()});
  for (const pid_t tid : threads_of(target.pid())) target.await_state("t", tid);
  const Folded profile = folded_profile({target.id(), "-n", "5"});
  EXPECT_EQ(profile.count("sleeper"), 10U) << profile;
  EXPECT_EQ(profile.count("busy"), 5U) << profile;
}

}  // namespace
}  // namespace hotstack::test
