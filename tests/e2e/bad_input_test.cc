#include <gmock/gmock.h>
#include <sys/resource.h>

#include <algorithm>

#include "support/hotstack.h"
#include "support/require.h"
#include "support/temp_dir.h"

namespace hotstack::test {
namespace {

using testing::HasSubstr;
using testing::StartsWith;

void expect_one_line(const Outcome& outcome, int status, const std::string& words) {
  EXPECT_EQ(outcome.status, status) << outcome.err;
  EXPECT_EQ(outcome.out, "");
  EXPECT_THAT(outcome.err, AllOf(StartsWith("hotstack: "), HasSubstr(words)));
  EXPECT_EQ(std::ranges::count(outcome.err, '\n'), 1) << outcome.err;
}

TEST(BadInput, NoSuchProcess) { expect_one_line(run_hotstack({"4194303"}), 1, "no such process"); }

TEST(BadInput, KernelThread) {
  REQUIRE(read_file("/proc/2/comm").value_or("") == "kthreadd\n", "needs to see kernel threads");
  expect_one_line(run_hotstack({"2"}), 1, "kernel thread");
}

TEST(BadInput, Zombie) {
  const Child child({"true"});
  ASSERT_TRUE(eventually([&] { return state_letter(child.pid()) == 'Z'; }));
  expect_one_line(run_hotstack({child.id()}), 1, "zombie");
}

TEST(BadInput, OwnPid) {
  expect_one_line(run({"sh", "-c", "exec \"$0\" $$", kHotstack}), 1, "itself");
}

#ifdef __x86_64__
TEST(BadInput, UnsupportedArchitecture) {
  REQUIRE(run({"timeout", "0.01", target_path("i386")}).status == 124, "needs to run 32-bit code");
  const RunningTarget target("i386");
  expect_one_line(run_hotstack({target.id(), "-d", "0"}), 1, "32-bit x86");
}
#endif

TEST(BadInput, CommandThatCannotRun) {
  expect_one_line(run_hotstack({"--", "/no/such/program"}), 1, "cannot run /no/such/program");
}

TEST(BadInput, AMisspeltCommandIsShownTheRightOne) {
  for (const char* typed : {"reprot", "repot", "reportt", "repart"}) {
    expect_one_line(run_hotstack({typed, "profile.json"}), 2, "use report, or --name");
  }
  expect_one_line(run_hotstack({"reporter"}), 2, "is not a pid");
}

TEST(BadInput, LikelyFirstMistakesAreShownTheRightCommand) {
  const TempDir folder;
  const std::string saved = folder.write("saved.json", "{}");
  expect_one_line(run_hotstack({saved}), 2, "hotstack report " + saved);
  expect_one_line(run_hotstack({"dump", "--", "sleep", "1"}), 2, "record and watch do");
  expect_one_line(run_hotstack({"dump", "4194303", "-d", "1"}), 2, "use record");
  expect_one_line(run_hotstack({"make", "-j8"}), 2, "put -- before a program");
  expect_one_line(run_hotstack({"1", "--locals"}), 2, "it belongs to dump, watch");
  expect_one_line(run_hotstack({"1", "--durration", "3"}), 2, "use --duration");
  expect_one_line(run_hotstack({"1", "dump"}), 2, "the command comes first");
  expect_one_line(run_hotstack({"heap", "1", "-o", "h.html"}), 2, "text or json, not html");
  expect_one_line(run_hotstack({"report", "4194305"}), 1, "to sample a process");
  expect_one_line(run_hotstack({"explain", saved, "-o", folder / "e.html"}), 2, "text or json");
  expect_one_line(run_hotstack({"watch", "--dir", "/proc/x", "--on-crash", "--", "true"}), 1,
                  "/proc/x");
  EXPECT_THAT(run_hotstack({"record", "--help"}).out, HasSubstr("[PID... | -- CMD...]"));
}

TEST(BadInput, OptionValues) {
  const std::vector<std::pair<Arguments, std::string>> cases = {
      {{"-d", "soon"}, "not a duration"},  {{"-d", "-1"}, "not a duration"},
      {{"-d", "1e99"}, "not a duration"},  {{"-d", "5x"}, "not a duration"},
      {{"-r", "0"}, "0.01 to 10000"},      {{"-F", "10001"}, "0.01 to 10000"},
      {{"-r", "nan"}, "0.01 to 10000"},    {{"-n", "0"}, "whole number"},
      {{"-n", "1.5"}, "whole number"},     {{"--max-depth", "0"}, "whole number"},
      {{"-f", "nope"}, "folded"},          {{"--state", "idle"}, "running"},
      {{"--include", "("}, "parenthesis"}, {{"--nope"}, "--nope"},
      {{"--", "true"}, "not both"}};
  for (const auto& [arguments, words] : cases) {
    expect_one_line(run_hotstack(Arguments{"4194303"} + arguments), 2, words);
  }
  expect_one_line(run_hotstack({"-d", "1"}), 2, "name what to profile");
  expect_one_line(run_hotstack({"dump"}), 2, "name what to dump");
}

TEST(BadInput, UnwritableOutputIsFoundBeforeSampling) {
  const RunningTarget target("split");
  expect_one_line(run_hotstack({target.id(), "-d", "0", "-o", "/no/such/p.txt"}), 1, "/no/such");
}

TEST(BadInput, FullDisk) {
  const RunningTarget target("split");
  expect_one_line(run({"sh", "-c", "\"$0\" dump $1 >/dev/full", kHotstack, target.id()}), 1,
                  "No space left");
}

TEST(BadInput, AFailedWriteKeepsTheOldFile) {
  const RunningTarget target("split");
  const TempDir folder;
  const std::string path = folder.write("p.txt", "precious");
  Child profiler({kHotstack, "dump", target.id(), "-o", path}, [] {
    const rlimit tiny{16, 16};
    setrlimit(RLIMIT_FSIZE, &tiny);
  });
  expect_one_line(profiler.finish(), 1, path);
  EXPECT_EQ(folder.read("p.txt"), "precious");
  EXPECT_EQ(run({"ls", "-A", folder.path()}).out, "p.txt\n");
}

TEST(BadInput, ClosedPipe) {
  const RunningTarget target("split");
  Pipe pipe = Pipe::create();
  pipe.read.reset();
  Child profiler({kHotstack, "dump", target.id()}, [&] { dup2(pipe.write.get(), STDOUT_FILENO); });
  expect_one_line(profiler.finish(), 1, "pipe");
}

}  // namespace
}  // namespace hotstack::test
