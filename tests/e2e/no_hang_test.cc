#include <gmock/gmock.h>
#include <sys/fanotify.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include <filesystem>

#include "e2e/forbid.h"
#include "os/proc/cgroup.h"
#include "support/on_cpu.h"
#include "support/require.h"
#include "support/temp_dir.h"
#include "support/watching.h"

namespace hotstack::test {
namespace {

using testing::ContainsRegex;
using testing::HasSubstr;

TEST(NeverHangs, AThreadInDStateShowsWhereItIsAndTheOthersAreKept) {
  RunningTarget target("vfork_parent");
  target.await_state("D");
  const Folded profile = folded_profile({target.id(), "-n", "10"});
  EXPECT_EQ(profile.count("main;spawn;vfork"), 10U) << profile;
  EXPECT_EQ(profile.count("neighbour"), 10U) << profile;
  EXPECT_THAT(run_hotstack({"dump", target.id()}).out,
              ContainsRegex("uninterruptible .*in vfork, wchan [a-z_]+"));
  target.send("\n");
  EXPECT_EQ(target.await("woke"), "");
}

TEST(NeverHangs, KernelFramesComeOnlyWhenAskedFor) {
  REQUIRE_ROOT();
  const RunningTarget target("vfork_parent");
  target.await_state("D");
  const auto folded = [&](const Arguments& more) {
    return run_hotstack(Arguments{"dump", target.id(), "-f", "folded"} + more).out;
  };
  EXPECT_THAT(folded({"--kernel"}), ContainsRegex("spawn;vfork;.*do_syscall_64_\\[k\\]"));
  EXPECT_THAT(folded({}), Not(HasSubstr("_[k]")));
}

// A cgroup of our own, with the target in it.
class Freezer {
 public:
  Freezer(const std::string& parent, bool version_1, const Child& target)
      : folder_(parent + "/hotstack-test-" + target.id()), version_1_(version_1), target_(target) {
    mkdir(folder_.c_str(), 0755);
    set(folder_ + "/cgroup.procs", target.id());
  }
  ~Freezer() {
    request(false);
    set(folder_ + "/../cgroup.procs", target_.id());
    rmdir(folder_.c_str());
  }

  bool freeze() const {
    request(true);
    return eventually([&] {
      const std::string state =
          read_file(folder_ + (version_1_ ? "/freezer.state" : "/cgroup.events")).value_or("");
      return state.find(version_1_ ? "FROZEN" : "frozen 1") != std::string::npos;
    });
  }
  void request(bool frozen) const {
    if (version_1_) set(folder_ + "/freezer.state", frozen ? "FROZEN" : "THAWED");
    if (!version_1_) set(folder_ + "/cgroup.freeze", frozen ? "1" : "0");
  }

 private:
  static void set(const std::string& path, const std::string& value) {
    if (const auto file = Fd::open(path, O_WRONLY)) write_all(file->get(), value);
  }

  std::string folder_;
  bool version_1_;
  const Child& target_;
};

class FrozenCgroup : public testing::TestWithParam<std::string> {};

TEST_P(FrozenCgroup, IsCalledFrozenAndRunsOnWhenThawed) {
  REQUIRE_ROOT();
  const bool version_1 = GetParam() == "v1";
  const auto parent = cgroup_folder(parse_cgroups(read_file("/proc/self/cgroup").value_or("")),
                                    version_1 ? "freezer" : "");
  if (!parent && is_emulated()) GTEST_SKIP() << "this machine has the other version";
  REQUIRE(parent, "needs the freezer of cgroup " + GetParam());
  const RunningTarget target("load", {"1", "2", "clockless"});
  const Freezer freezer(*parent, version_1, target);

  Profiler profiler({target.id(), "-r", "5000"});
  for (int round = 0; round < 10; ++round) {
    freezer.request(false);
    profiler.await_stops(target, 5);
    ASSERT_TRUE(freezer.freeze());
  }
  EXPECT_GT(profiler.interrupt().count("busy"), 0U);

  EXPECT_EQ(folded_profile({target.id(), "-n", "3"}).count("busy"), 3U);
  EXPECT_EQ(folded_profile({target.id(), "-n", "3", "--cpu"}).total(), 0U);
  EXPECT_THAT(run_hotstack({"dump", target.id()}).out,
              ContainsRegex("2 threads +sleeper.* frozen"));
  freezer.request(false);
  EXPECT_TRUE(is_let_go(target));
  target.await_state("R", thread_named(target.pid(), "busy"));
}

INSTANTIATE_TEST_SUITE_P(NeverHangs, FrozenCgroup, testing::Values("v1", "v2"),
                         [](const auto& test) { return test.param; });

class StalledPage : public testing::TestWithParam<std::string> {};

TEST_P(StalledPage, CutsItsOwnStackAndNoOther) {
  REQUIRE_ROOT();
  const bool fuse = GetParam() == "fuse";
  REQUIRE(!fuse || access("/dev/fuse", W_OK) == 0, "needs FUSE");
  const TempDir folder;
  // The page is first met by the sampler's thread, and by a station while it holds the thread.
  for (const bool only_spinner : {false, true}) {
    RunningTarget target("stalled_stack",
                         fuse ? Arguments{"fuse", folder.path()} : Arguments{"userfaultfd"});
    const pid_t chosen = only_spinner ? thread_named(target.pid(), "busy") : target.pid();
    const Outcome outcome = run_hotstack({std::to_string(chosen), "-n", "50", "-f", "folded"});
    EXPECT_EQ(outcome.status, 0);
    EXPECT_THAT(outcome.err, HasSubstr("did not return"));
    const Folded profile(outcome.out);
    EXPECT_EQ(profile.count("[truncated];far_below;stay"), only_spinner ? 50U : 600U) << profile;
    EXPECT_EQ(profile.count("healthy"), only_spinner ? 0U : 50U) << profile;
    target.send("\n");
    EXPECT_EQ(target.await("alive"), "");
  }
}

INSTANTIATE_TEST_SUITE_P(NeverHangs, StalledPage, testing::Values("userfaultfd", "fuse"),
                         [](const auto& test) { return test.param; });

TEST(NeverHangs, NamesAndLanguagesComeOnceAStalledFileAnswers) {
  REQUIRE_ROOT();
  const TempDir folder;
  const std::string python = folder / "python3";
  std::filesystem::copy_file("/usr/bin/python3", python);
  Child target({python, "-c",
                "def spin():\n while True: pass\n"
                "import os, threading\n"
                "def hung(): os.read(0, 1)\n"
                "threading.Thread(target=hung).start()\n"
                "print('busy', end='', flush=True, file=open('/proc/self/comm', 'w'))\n"
                "print('ready', flush=True); spin()"});
  target.await();
  // Each open of the file waits for a verdict, until this is closed.
  Fd gate(fanotify_init(FAN_CLASS_CONTENT | FAN_CLOEXEC, O_RDONLY));
  REQUIRE(fanotify_mark(gate.get(), FAN_MARK_ADD, FAN_OPEN_PERM, AT_FDCWD, python.c_str()) == 0,
          "needs fanotify");

  Profiler profiler({target.id()});
  profiler.await_stops(target, 10);
  gate.reset();
  profiler.await_open(python, 1);
  profiler.await_stops(target, 100);
  profiler.signal(SIGINT);
  const Outcome outcome = profiler.finish();
  EXPECT_THAT(outcome.err, HasSubstr("while its filesystem does not answer"));
  const Folded profile(outcome.out);
  EXPECT_GT(profile.count("[truncated]"), 0U) << profile;
  EXPECT_GT(profile.count("hung (<string>)"), 0U) << profile;
  EXPECT_THAT(outcome.out, ContainsRegex("_start;[^\n]*;Py_RunMain;[^\n]*;spin")) << profile;
}

TEST(NeverHangs, AThreadThatSpinsInTheKernelGetsItsStacksFromPerfEvents) {
  REQUIRE_ROOT();
  const RunningTarget target("kernel_spin");
  const Folded profile = with_a_cpu(target, [&] {
    return folded_profile({target.id(), "-n", "100", "--kernel"});
  });
  EXPECT_EQ(profile.count("neighbour"), 100U) << profile;
  EXPECT_GE(profile.count("main;populate;madvise"), 95U) << profile;
  EXPECT_GE(profile.count("do_syscall_64_[k]"), 90U) << profile;
  EXPECT_TRUE(is_let_go(target));
}

TEST(NeverHangs, WithoutPerfEventsItIsCountedAsKernelTime) {
  const RunningTarget target("kernel_spin");
  const Outcome outcome =
      Child({kHotstack, target.id(), "-n", "100", "-f", "folded"}, forbid(SYS_perf_event_open))
          .finish();
  const Folded profile(outcome.out);
  EXPECT_EQ(profile.count("neighbour"), 100U) << profile;
  EXPECT_GE(profile.count("[kernel]"), 50U) << profile;
  EXPECT_THAT(outcome.err, HasSubstr("perf events are not allowed"));
}

TEST(Sandboxes, WithoutProcessVmReadvMemoryComesFromProc) {
  const RunningTarget target("shapes", {"recursion", "spin"});
  const Outcome outcome =
      Child({kHotstack, target.id(), "-n", "5", "-f", "folded"}, forbid(SYS_process_vm_readv))
          .finish();
  EXPECT_EQ(Folded(outcome.out).count("main;recurse"), 5U) << outcome.err;
}

TEST(Sandboxes, WithoutProcessVmReadvTheVdsoIsStillWhole) {
  const RunningTarget target("load", {"1", "0"});
  const Outcome outcome =
      Child({kHotstack, target.id(), "-n", "300", "-f", "folded"}, forbid(SYS_process_vm_readv))
          .finish();
  EXPECT_GT(Folded(outcome.out).count("clock_gettime"), 0U) << outcome.out;
  EXPECT_THAT(outcome.err, testing::Not(HasSubstr("[vdso]")));
}

TEST(Sandboxes, WithoutFaccessat2AnOldOutputIsStillReplaced) {
  const RunningTarget target("split");
  const TempDir folder;
  const std::string path = folder.write("p.txt", "old");
  const Outcome outcome =
      Child({kHotstack, "dump", target.id(), "-o", path}, forbid(SYS_faccessat2)).finish();
  EXPECT_THAT(folder.read("p.txt"), HasSubstr("main")) << outcome.err;
}

Outcome sample_without(const std::string& file, const Child& target, const std::string& options) {
  const std::string script =
      "mount --bind /dev/null /proc/$1/task/$1/$2; exec $0 $1 -n 5 -f folded $3";
  return run({"unshare", "--mount", "sh", "-ec", script, kHotstack, target.id(), file, options});
}

TEST(Sandboxes, WithoutSchedstatSleepersAreStillReadWithoutAStop) {
  REQUIRE_ROOT();
  const RunningTarget target("shapes", {"plain", "sleep"});
  target.await_state("S");
  const uint64_t before = voluntary_switches(target.pid());
  const Outcome outcome = sample_without("schedstat", target, "");
  EXPECT_EQ(Folded(outcome.out).count("inner;stay;poll"), 5U) << outcome.out << outcome.err;
  EXPECT_EQ(voluntary_switches(target.pid()), before);
}

TEST(Sandboxes, WhereProcHidesSleepersTheyAreStoppedOnlyOnRequest) {
  REQUIRE_ROOT();
  const RunningTarget target("shapes", {"plain", "sleep"});
  target.await_state("S");
  const uint64_t before = voluntary_switches(target.pid());
  const Outcome spared = sample_without("syscall", target, "");
  EXPECT_EQ(Folded(spared.out).count("[no stack]"), 5U) << spared.out;
  EXPECT_THAT(spared.err, HasSubstr("hotstack --always-stop " + target.id()));
  EXPECT_EQ(voluntary_switches(target.pid()), before);

  const Outcome forced = sample_without("syscall", target, "--always-stop");
  EXPECT_EQ(Folded(forced.out).count("inner;stay;poll"), 5U) << forced.out << forced.err;
  EXPECT_THAT(forced.err, HasSubstr("stopped too"));
}

}  // namespace
}  // namespace hotstack::test
