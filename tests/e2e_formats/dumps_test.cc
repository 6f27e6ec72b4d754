// The dumps of real runtimes and profilers, of programs whose stacks are known.
#include <fmt/format.h>
#include <gmock/gmock.h>

#include "support/compiled.h"
#include "support/hotstack.h"
#include "support/require.h"

namespace hotstack::test {
namespace {

using testing::ContainsRegex;
using testing::HasSubstr;
using testing::Not;

class RealDumps : public testing::Test {
 protected:
  // What `hotstack report` makes of the output of `tool`, which must give no warning.
  std::string report(const std::string& tool, const std::string& options) const {
    std::string text =
        shell(folder, fmt::format("({}) > dump; {} report dump {} 2>&1", tool, kHotstack, options));
    EXPECT_THAT(text, Not(HasSubstr("warning: "))) << tool;
    return text;
  }

  TempDir folder;
};

TEST_F(RealDumps, PerfScriptGivesEverySample) {
  REQUIRE_PROGRAM("perf");
  REQUIRE_ROOT();
  const RunningTarget target("split_lines");
  const std::string record =
      "perf record -qN -e cpu-clock -F 200 --call-graph dwarf -o perf.data -p ";
  const std::string script = "DEBUGINFOD_URLS= perf script -i perf.data ";
  ASSERT_TRUE(eventually([&] {
    shell(folder, record + target.id() + " -- sleep 0.2");
    return shell(folder, script + "|| true").find("sixty") != std::string::npos;
  }));
  const uint64_t samples = std::stoul(shell(folder, script + "-G | wc -l"));
  for (const char* fields : {"--header --show-task-events", "-F +pid --ns", "-F comm,tid,ip,sym"}) {
    const Folded folded(report(script + fields, "--cpu -t -f folded"));
    EXPECT_EQ(folded.count(fmt::format("split_lines ({})", target.pid())), samples) << fields;
    EXPECT_GT(folded.count("main;sixty"), 0) << fields;
  }
  EXPECT_EQ(Folded(report(script + "-G", "-f folded")).total(), samples);
}

TEST_F(RealDumps, JstackAndJcmdGiveTheDeadlock) {
  REQUIRE_PROGRAM("jstack");
  folder.write("Bank.java", R"(public class Bank {
    static final java.util.concurrent.Phaser both = new java.util.concurrent.Phaser(2);
    static void take(Object first, Object second) {
      synchronized (first) { both.arriveAndAwaitAdvance(); synchronized (second) {} }
    }
    public static void main(String[] arguments) {
      new Thread(() -> take("a", "b"), "pay \"1\"").start();
      new Thread(() -> take("b", "a"), "fx").start();
      var threads = java.lang.management.ManagementFactory.getThreadMXBean();
      while (threads.findDeadlockedThreads() == null) Thread.yield();
      System.out.println("ready");
    }})");
  Child java({"java", folder.path() + "/Bank.java"});
  java.await("ready");
  for (const std::string& tool :
       {"jstack -l " + java.id(), "jcmd " + java.id() + " Thread.print"}) {
    const std::string stacks = report(tool, "--state waiting -t --lines -f folded");
    EXPECT_EQ(Folded(stacks).count("Bank.take (Bank.java:4)"), 2) << stacks;
    EXPECT_THAT(stacks, ContainsRegex("pay \"1\" .[0-9]+.;java.lang.Thread.run"));
    EXPECT_THAT(report(tool, ""), ContainsRegex("Deadlock: .*\"fx\""));
  }
}

TEST_F(RealDumps, PySpyGivesNeitherArgumentsNorVariables) {
  REQUIRE_RUNTIME("py-spy", "py-spy");
  REQUIRE_RUNTIME("python-3.12", "python3");
  REQUIRE_ROOT();
  folder.write(
      "job.py",
      "import sys\ndef rest(token):\n  print('ready', flush=True); input()\nrest(sys.argv[1])\n");
  Child python({runtime_program("python-3.12", "python3"), folder.path() + "/job.py", "hunter2"});
  python.await();
  const std::string tool = runtime_program("py-spy", "py-spy") + " dump -l -p " + python.id();
  EXPECT_THAT(
      report(tool, "--state waiting -t --lines -f folded"),
      testing::EndsWith(fmt::format("({});<module> (job.py:4);rest (job.py:3) 1\n", python.pid())));
  EXPECT_THAT(report(tool + " | tee raw; grep -q hunter2 raw", "-f json"),
              Not(HasSubstr("hunter2")));
}

TEST_F(RealDumps, EachOfGosDumpsGivesTheSameGoroutines) {
  REQUIRE_PROGRAM("go");
  folder.write("main.go", R"(package main
    import ("os"; "runtime"; "runtime/pprof")
    func wait(c chan int) { <-c }
    func main() {
      runtime.GOMAXPROCS(1)
      for i := 0; i < 3; i++ { go wait(make(chan int)) }
      for i := 0; i < 100; i++ { runtime.Gosched() }
      if len(os.Args) == 1 { panic("boom") }
      pprof.Lookup("goroutine").WriteTo(os.Stdout, len(os.Args) - 1)
    })");
  shell(folder, "go build -o main main.go");
  for (const char* tool : {"GOTRACEBACK=all ./main 2>&1 || true",
                           "GOTRACEBACK=system ./main 2>&1 || true", "./main 1", "./main 1 2"}) {
    const Folded folded(report(tool, "--lines -f folded"));
    EXPECT_EQ(folded.count("main.wait (main.go:3)"), 3) << tool;
    EXPECT_EQ(folded.count("main.main (main.go:6)"), 0) << tool;
  }
  EXPECT_EQ(Folded(report("./main 1 2", "--state waiting -f folded")).count("main.wait"), 3);
}

TEST_F(RealDumps, GdbsPlainBacktracesAreOfTheThreadsThatItSwitchedTo) {
  REQUIRE_PROGRAM("gdb");
  REQUIRE_ROOT();
  const RunningTarget target("load_lines", {"0", "2"});
  const std::string gdb =
      "DEBUGINFOD_URLS= gdb -nx -batch -p " + target.id() + " -ex 'info threads' ";
  const std::string expected = report(gdb + "-ex 'thread apply 2 3 bt'", "-t -f folded");
  EXPECT_EQ(Folded(expected).stacks.size(), 2);
  EXPECT_EQ(report(gdb + "-ex 'thread 2' -ex bt -ex 'thread 3' -ex bt", "-t -f folded"), expected);
}

}  // namespace
}  // namespace hotstack::test
