// Python threads that stand still, whose stacks are known exactly.
#include <gmock/gmock.h>

#include <csignal>
#include <map>
#include <sstream>

#include "e2e_runtimes/pythons.h"
#include "support/compiled.h"
#include "support/require.h"

namespace hotstack::test {
namespace {

using testing::ContainsRegex;
using testing::HasSubstr;
using testing::IsEmpty;
using CallsByThread = std::map<pid_t, std::string>;

// py-spy gives a function's name without its class.
CallsByThread calls_without_classes(const Recorded& dump) {
  CallsByThread calls;
  for (SeenStack stack : dump.stacks) {
    for (Frame& frame : stack.frames) frame.function.erase(0, frame.function.rfind('.') + 1);
    calls[stack.tid] = python_calls(stack);
  }
  return calls;
}

// What jq's `filter` makes of each thread in py-spy's dump.
std::string ask_py_spy(const std::string& pid, const std::string& filter) {
  return shell(TempDir(), runtime_program("py-spy", "py-spy") + " dump --json --pid " + pid +
                              " >dump; jq -r '.[] | " + filter + "' dump");
}

// Each line is "thread TID CALLS".
CallsByThread calls_in(const std::string& text) {
  std::istringstream lines(text);
  CallsByThread calls;
  std::string word;
  for (pid_t tid = 0; lines >> word >> tid >> std::ws;) std::getline(lines, calls[tid]);
  return calls;
}

std::vector<pid_t> gil_holders(const Recorded& dump) {
  std::vector<pid_t> holders;
  for (const SeenStack& stack : dump.stacks) {
    if (stack.note.activity == "Holding the GIL") holders.push_back(stack.tid);
  }
  return holders;
}

}  // namespace

class ParkedPython : public testing::TestWithParam<PythonBuild> {};

TEST_P(ParkedPython, HasTheStacksThatPythonAndPySpySeeAlsoWhenStopped) {
  REQUIRE_PYTHON(GetParam());
  RunningPython python(GetParam(), "parked.py");
  const pid_t pid = python.child().pid();
  stop_process(pid);
  const Recorded dump({"dump", python.id()});
  EXPECT_EQ(state_letter(pid), 'T');
  python.child().signal(SIGCONT);

  CallsByThread told = calls_in(python.said());
  ASSERT_EQ(told.size(), 9);
  ASSERT_EQ(dump.stacks.size(), 10);
  for (const SeenStack& stack : dump.stacks) {
    EXPECT_EQ(stack.end, StackEnd::root) << stack.path();
    EXPECT_THAT(stack.path(), Not(HasSubstr("_PyEval_EvalFrameDefault")));
    if (stack.tid == pid) continue;
    EXPECT_EQ(python_calls(stack), told[stack.tid]);
  }
  const std::string nested = GetParam().qualifies_names()
                                 ? "in_callback.<locals>.first;in_callback.<locals>.second"
                                 : "first;second";
  EXPECT_THAT(dump.stack_with("in_callback").path(),
              ContainsRegex(";in_callback;.*(ffi_call|libffi).*;c_calls_back;.*;" + nested +
                            ";.*(ffi_call|libffi).*;c_calls_back;.*;park;.*sem_wait"));
  EXPECT_THAT(dump.stack_with("c_sleeps").path(),
              ContainsRegex("^_start;.*;Py_BytesMain;.*;<module>;.*(ffi_call|libffi).*;c_sleeps"));
  EXPECT_THAT(dump.warnings(), IsEmpty());
  EXPECT_EQ(gil_holders(dump), std::vector<pid_t>(GetParam().has_gil() ? 1 : 0, pid));
  // py-spy cannot read the others, and emulated machines lack it.
  if (!GetParam().has_gil() || is_emulated()) return;

  REQUIRE_RUNTIME("py-spy", "py-spy");
  REQUIRE_PROGRAM("jq");
  // On 3.13 it shows a frame below each constructor that Python's own tracebacks leave out.
  const std::string calls = R"jq("thread \(.os_thread_id) " + (.frames | reverse |
      map(select(.filename != "__init__") | "\(.name) (\(.filename):\(.line))") | join(";")))jq";
  EXPECT_EQ(calls_without_classes(dump), calls_in(ask_py_spy(python.id(), calls)));
  EXPECT_EQ(ask_py_spy(python.id(), "select(.owns_gil).os_thread_id"), python.id() + "\n");
}

INSTANTIATE_TEST_SUITE_P(Python, ParkedPython, testing::ValuesIn(python_builds()),
                         [](const auto& test) { return test.param.name(); });

TEST(Python, EveryFormatHasItsFrames) {
  REQUIRE_PYTHON(kDebianPython);
  RunningPython python(kDebianPython, "parked.py");
  const TempDir folder;
  const std::string saved = folder / "saved.json";
  ASSERT_EQ(run_hotstack({"dump", python.id(), "-o", saved}).status, 0);

  const std::string report = kHotstack + " report saved.json --top 20 --lines -f ";
  for (const char* format :
       {"text", "folded", "svg", "html", "json", "pprof", "speedscope", "tree", "dot", "pmp"}) {
    const std::string text = shell(folder, report + format + " | gzip -cdf");
    for (const char* word : {"in_generator", "parked.py", "c_calls_back"}) {
      EXPECT_NE(text.find(word), text.npos) << format << " lacks " << word;
    }
  }
  EXPECT_EQ(folded_profile({"report", saved}).count("in_callback (parked.py)"), 1);
  const std::string line = std::to_string(marked_line("parked.py", "park"));
  EXPECT_EQ(folded_profile({"report", saved, "--lines"}).count("park (parked.py:" + line + ")"), 9);
  EXPECT_THAT(run_hotstack({"report", saved}).out,
              HasSubstr("Holding the GIL: thread " + python.id()));
}

TEST(Python, ADeepStackKeepsItsInnermostCalls) {
  REQUIRE_PYTHON(kDebianPython);
  RunningPython python(kDebianPython, "parked.py");
  const Recorded dump({"dump", python.id(), "--max-depth", "100"});
  const SeenStack& stack = dump.stack_with("in_recursion");
  EXPECT_EQ(stack.end, StackEnd::max_depth);
  EXPECT_THAT(stack.path(), ContainsRegex("^(in_recursion;){80,}park;"));
  EXPECT_THAT(dump.warnings(), IsEmpty());
}

TEST(Python, IsReadFromTheHostInAContainer) {
  REQUIRE_ROOT();
  const PythonBuild build{"3.13"};
  REQUIRE_PYTHON(build);
  Contained python(build.program(), {program_source("parked.py"), kPythonLibrary});
  python.child().await();

  const Recorded dump({"dump", python.id()});
  EXPECT_THAT(python_calls(dump.stack_with("in_coroutine")),
              ContainsRegex("/prefix/lib/python3.13/asyncio/.*;in_coroutine.<locals>.inner "));
  EXPECT_THAT(gil_holders(dump), testing::ElementsAre(std::stoi(python.id())));
  EXPECT_EQ(dump.complete_samples(), 10);
  EXPECT_THAT(dump.warnings(), IsEmpty());
}

TEST(Python, IsReadFromACoreFile) {
  REQUIRE_PYTHON(kDebianPython);
  REQUIRE_PROGRAM("gcore");
  RunningPython python(kDebianPython, "busy.py", {"nested"});
  const TempDir folder;
  shell(folder, "gcore -o core " + python.id());
  const Recorded dump({"dump", "--core", folder / ("core." + python.id())});
  EXPECT_THAT(dump.stack_with("inside").path(),
              ContainsRegex("^_start;.*;<module>;nested;.+;<module>;inside"));
}

TEST(Python, AnOlderVersionGivesNativeFramesAndOneWarning) {
  const PythonBuild build{"3.7"};
  REQUIRE_PYTHON(build);
  RunningPython python(build, "busy.py", {"rests"});
  const Recorded recorded({python.id(), "-n", "5"});
  EXPECT_THAT(recorded.warnings(),
              testing::ElementsAre(ContainsRegex("older than 3.8.*native frames.*3.8 to 3.14")));
  EXPECT_EQ(recorded.complete_samples(), recorded.samples());
  for (const SeenStack& stack : recorded.stacks) {
    EXPECT_THAT(stack.path(), HasSubstr("_PyEval_EvalFrameDefault"));
    EXPECT_EQ(python_calls(stack), "");
  }
  EXPECT_THAT(run_hotstack({"doctor", python.id()}).out,
              ContainsRegex("Language frames: .*older than 3.8"));
}

TEST(Python, ThreadsThatBeginLaterHaveTheirFramesThoughTheLoopIsInAColdPart) {
  REQUIRE_RUNTIME("python-3.13.5", "python3.13");
  const std::string script =
      "import threading, time\n"
      "def leaf():\n while True: sum(range(100))\n"
      "def middle(): leaf()\n"
      "time.sleep(0.2); threading.Thread(target=middle, daemon=True).start(); time.sleep(1)";
  const Folded folded =
      folded_profile({"--cpu", "--", runtime_program("python-3.13.5", "python3.13"), "-c", script});
  EXPECT_GT(folded.share("middle (<string>);leaf (<string>)"), 0.7) << folded;
}

TEST(Python, ADamagedCodeObjectGivesNativeFramesAndOneWarning) {
  REQUIRE_PYTHON(kDebianPython);
  RunningPython python(kDebianPython, "busy.py", {"damaged"});
  const Recorded recorded({python.id(), "-n", "5"});
  EXPECT_THAT(recorded.warnings(), testing::ElementsAre(HasSubstr("failed a check")));
  EXPECT_EQ(python_calls(recorded.stack_with("_PyEval_EvalFrameDefault")), "");
}

}  // namespace hotstack::test
