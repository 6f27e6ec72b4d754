// Python threads that run: each sample must be one that the program can produce.
#include <gmock/gmock.h>

#include <algorithm>
#include <map>
#include <set>

#include "e2e_runtimes/pythons.h"
#include "support/compiled.h"
#include "support/require.h"

namespace hotstack::test {
namespace {

bool has_function(const SeenStack& stack, std::string_view function) {
  return std::ranges::count(stack.frames, function, &Frame::function) > 0;
}

uint64_t samples_in(const Recorded& recorded, std::string_view function) {
  uint64_t sum = 0;
  for (const SeenStack& stack : recorded.stacks) {
    if (has_function(stack, function)) sum += stack.samples;
  }
  return sum;
}

// Checks the calls below busy.py's `churn`, and returns the number of the function that it made.
std::optional<char> check_churned(const SeenStack& stack) {
  std::vector<Frame> calls;
  std::ranges::copy_if(stack.frames, std::back_inserter(calls),
                       [](const Frame& frame) { return frame.kind == frame_kind("python"); });
  if (calls.size() < 4) return std::nullopt;
  const char n = calls[2].function.back();
  std::vector<std::string> expected{"<module>", "churn"};
  for (const char* name : {"caller", "made", "callee"}) expected.push_back(name + std::string{n});
  expected.emplace_back("count");
  EXPECT_TRUE(
      calls.size() <= expected.size() &&
      std::ranges::equal(calls, std::span(expected).first(calls.size()), {}, &Frame::function))
      << python_calls(stack);
  EXPECT_EQ(calls[3].file, expected[3] + ".py");
  EXPECT_EQ(calls[3].line, n - '0') << python_calls(stack);
  return n;
}

}  // namespace

class BusyPython : public testing::TestWithParam<PythonBuild> {
 protected:
  void SetUp() override { REQUIRE_PYTHON(GetParam()); }

  static Recorded record(const std::string& way, int ticks, const Arguments& options = {}) {
    RunningPython python(GetParam(), "busy.py", {way});
    return recorded_on_cpu(python.child(), ticks, Arguments{"-r", "499"} + options);
  }
};

TEST_P(BusyPython, CFramesStandBelowThePythonCallThatMadeThem) {
  RunningPython python(GetParam(), "busy.py", {"alternate"});
  for (const Arguments& way : {Arguments{}, Arguments{"--no-stop"}}) {
    REQUIRE(way.empty() || geteuid() == 0, "needs root, for perf events");
    const Recorded recorded = recorded_on_cpu(python.child(), 120, Arguments{"-r", "499"} + way);
    EXPECT_GT(samples_in(recorded, "left"), 0) << recorded;
    EXPECT_GT(samples_in(recorded, "right"), 0) << recorded;
    for (const SeenStack& stack : recorded.stacks) {
      if (!has_function(stack, "c_counts") || python_calls(stack).empty()) continue;
      EXPECT_THAT(stack.path(), testing::ContainsRegex(";<module>;alternate;left;.*;c_counts"));
    }
    if (way.empty()) {
      EXPECT_GT(samples_in(recorded, "c_counts"), 0) << recorded;
      EXPECT_GE(samples_in(recorded, "alternate"), recorded.samples() * 9 / 10) << recorded;
    }
    EXPECT_THAT(recorded.warnings(), Each(Not(testing::HasSubstr("failed a check"))));
  }
}

TEST_P(BusyPython, FreedCodeNeverLendsItsName) {
  const Recorded recorded = record("churn", 300);
  std::set<char> seen;
  for (const SeenStack& stack : recorded.stacks) {
    if (const auto n = check_churned(stack)) seen.insert(*n);
  }
  EXPECT_GE(seen.size(), 5) << recorded;
  EXPECT_GE(samples_in(recorded, "churn"), recorded.samples() * 9 / 10) << recorded;
}

TEST_P(BusyPython, FreedCodeNeverLendsItsNameWithoutAStop) {
  REQUIRE_ROOT();
  const Recorded recorded = record("churn", 150, {"--no-stop"});
  for (const SeenStack& stack : recorded.stacks) check_churned(stack);
  EXPECT_GT(samples_in(recorded, "churn"), 0) << recorded;
}

TEST_P(BusyPython, TheGilHasHoldersAndWaiters) {
  if (!GetParam().has_gil()) return;
  const Recorded recorded = record("contend", 100);
  std::map<std::string, std::set<pid_t>> threads;
  for (const SeenStack& stack : recorded.stacks) {
    threads[stack.note.activity].insert(stack.tid);
    if (has_function(stack, "c_spins")) {
      EXPECT_EQ(stack.note.activity, "");
    } else if (stack.note.activity == "Holding the GIL") {
      EXPECT_THAT(stack.path(), Not(testing::HasSubstr("pthread_cond_timedwait")));
    } else if (stack.note.activity == "Waiting for the GIL") {
      EXPECT_THAT(stack.path(), testing::ContainsRegex("pthread_(cond|mutex)_"));
    }
  }
  EXPECT_GT(samples_in(recorded, "c_spins"), 0) << recorded;
  EXPECT_GE(threads["Holding the GIL"].size(), 2) << recorded;
  EXPECT_GE(threads["Waiting for the GIL"].size(), 2) << recorded;
}

TEST_P(BusyPython, AThreadThatCOwnsHasItsCalls) {
  RunningPython python(GetParam(), "busy.py", {"foreign"});
  // A thread that waits for a CPU between two calls stays there for many samples.
  record_until(python.child(), 60, {"-r", "499"}, [](const Recorded& recorded) {
    if (samples_in(recorded, "count") <= samples_in(recorded, "_PyEval_EvalFrameDefault"))
      return false;
    EXPECT_THAT(
        recorded.stack_with("count").path(),
        testing::ContainsRegex(";c_thread;c_calls_back;.*;(foreign.<locals>.)?called;count"));
    return true;
  });
}

TEST_P(BusyPython, AnInterpreterStandsBelowTheOneThatRunsIt) {
  const RunningPython python(GetParam(), "busy.py", {"nested"});
  const Recorded recorded({python.id(), "-r", "499", "-n", "10"});
  EXPECT_THAT(recorded.stack_with("inside").path(),
              testing::ContainsRegex(";<module>;nested;.+;<module>;inside"));
}

TEST_P(BusyPython, AForkedChildHasItsCalls) {
  const RunningPython python(GetParam(), "busy.py", {"forked"});
  const Recorded recorded({python.id(), "-r", "499", "-n", "10", "--children"});
  EXPECT_THAT(recorded.stack_with("count").path(), testing::HasSubstr(";<module>;forked;count"));
}

// One of each way to keep frames.
INSTANTIATE_TEST_SUITE_P(Python, BusyPython,
                         testing::Values(PythonBuild{"3.10"}, kDebianPython, PythonBuild{"3.12"},
                                         PythonBuild{"3.13"}, PythonBuild{"3.14"},
                                         PythonBuild{"3.14t"}),
                         [](const auto& test) { return test.param.name(); });

TEST(Python, ThreadsThatComeAndGoHaveTheirCalls) {
  const PythonBuild build{"3.12"};
  REQUIRE_PYTHON(build);
  RunningPython python(build, "busy.py", {"brief"});
  const Recorded recorded = recorded_on_cpu(python.child(), 50, {});
  std::set<pid_t> threads;
  for (const SeenStack& stack : recorded.stacks) {
    if (stack.path().find("Thread.run;count") != std::string::npos) threads.insert(stack.tid);
  }
  EXPECT_GE(threads.size(), 2) << recorded;
}

TEST(Python, IsFollowedFromItsStartToItsEndWhenLoadedLate) {
  const PythonBuild build{.version = "3.11", .debian = true, .shared = true};
  REQUIRE_PYTHON(build);
  const TempDir folder;
  shell(folder, "cc $PROGRAMS/embeds_python.c -o late -DLIBRARY='\"" + build.library() + "\"'");
  const Recorded recorded({"-r", "499", "--", folder / "late", "-c",
                           "import time\ndef rests(): time.sleep(0.5)\nrests()"});
  EXPECT_THAT(recorded.stack_with("rests").path(),
              testing::ContainsRegex(";main;Py_BytesMain;.*;<module>;rests;.*clock_nanosleep"));
  EXPECT_THAT(recorded.warnings(), Each(Not(testing::HasSubstr("Python"))));
}

}  // namespace hotstack::test
