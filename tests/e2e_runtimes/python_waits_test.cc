// What Python's threads and tasks wait for, and who holds it.
#include <gmock/gmock.h>

#include <map>

#include "e2e_runtimes/pythons.h"
#include "support/compiled.h"
#include "support/require.h"

namespace hotstack::test {
namespace {

using WaitsByName = std::map<std::string, std::string>;

// As "lock Account.guard <- payer", without addresses.
std::string told_wait(const RuntimeWait& wait,
                      const std::function<std::string(uint64_t)>& name_of) {
  const std::map<Awaited, std::string> kinds{{Awaited::lock, "lock"},
                                             {Awaited::condition, "condition"},
                                             {Awaited::end, "end"},
                                             {Awaited::timer, "timer"}};
  std::string text = kinds.contains(wait.kind) ? kinds.at(wait.kind) : "other";
  if (!wait.what.empty()) text.append(" ").append(wait.what.substr(0, wait.what.find(" (0x")));
  for (const uint64_t holder : wait.holders) text.append(" <- ").append(name_of(holder));
  return wait.timed ? text + ", timed" : text;
}

WaitsByName waits_of_threads(const Profile& profile) {
  std::map<uint64_t, std::string> names;
  for (const Thread& thread : profile.threads) names[thread.tid] = thread.name;
  const Process& process = profile.processes.at(0);
  names[process.pid] = "main";
  WaitsByName waits;
  for (const ThreadWait& thread : process.facts.roll.waits) {
    waits[names[thread.tid]] = told_wait(thread.wait, [&](uint64_t tid) { return names[tid]; });
  }
  return waits;
}

// As "2: pay:140;acknowledge:135: condition for a Future", without asyncio's own frames.
std::vector<std::string> told_tasks(const Profile& profile) {
  std::vector<std::string> tasks;
  for (const TaskGroup& group : profile.processes.at(0).facts.roll.tasks) {
    std::string calls;
    for (const FrameId id : profile.stacks.frames(group.stack)) {
      const Frame& frame = profile.frames[id];
      if (!frame.file.ends_with("waiting.py")) continue;
      calls.insert(0, frame.function + ":" + std::to_string(frame.line) + ";");
    }
    std::string who = group.name.empty() ? std::to_string(group.ids.front()) : group.name;
    if (group.ids.size() > 1) who = std::to_string(group.ids.size()).append(" tasks");
    tasks.push_back(who.append(": ").append(calls).append(" ").append(
        told_wait(group.wait, [](uint64_t id) { return std::to_string(id); })));
  }
  return tasks;
}

std::string call_at_mark(const std::string& function) {
  return function + ":" + std::to_string(marked_line("waiting.py", function)) + ";";
}

const WaitsByName kDeadlockedWaits{{"flusher", "lock second <- rotator"},
                                   {"rotator", "lock first <- flusher"},
                                   {"main", "end <- flusher"}};

}  // namespace

class WaitingPython : public testing::TestWithParam<PythonBuild> {
 protected:
  void SetUp() override { REQUIRE_PYTHON(GetParam()); }
};

TEST_P(WaitingPython, EachThreadHasItsNameItsWaitAndNoFalseHolder) {
  const RunningPython python(GetParam(), "waiting.py", {"kinds"});
  const std::string event = "condition for an Event";
  const WaitsByName expected{{"holder", event},
                             {"taker", "lock first <- holder"},
                             {"owner", event},
                             {"borrower", "lock reentrant <- owner"},
                             {"payer", event},
                             {"payee", "lock Account.guard <- payer"},
                             {"announcer", event},
                             {"listener", "lock Account.changed <- announcer"},
                             {"joiner é", "end <- holder"},
                             {"consumer", "condition to take from a Queue"},
                             {"simple", "condition to take from a Queue"},
                             {"signalled", "condition for the release of signal"},
                             {"manager", event},
                             {"managed", "lock second <- manager"},
                             {"importer", event},
                             {"second importer", "lock the import lock of a module <- importer"},
                             {"paused by", event},
                             {"paused", "lock a Lock"},
                             {"lent by", event},
                             {"lent", "lock a Lock"},
                             {"left by", "condition on a Condition"},
                             {"left", "lock a Lock"}};
  EXPECT_EQ(waits_of_threads(Recorded({"dump", python.id()}).profile), expected);
}

TEST_P(WaitingPython, TasksHaveTheirAwaitChainsAndTheHolderOfTheirLock) {
  const RunningPython python(GetParam(), "waiting.py", {"tasks"});
  EXPECT_THAT(
      told_tasks(Recorded({"dump", python.id()}).profile),
      testing::UnorderedElementsAre(
          testing::MatchesRegex("1: shop:[0-9]+; end( <- [0-9]+){21}"),
          "2: " + call_at_mark("pay") + call_at_mark("acknowledge") + " condition for a Future",
          "20 tasks: " + call_at_mark("check_out") + " lock an asyncio.Lock <- 2",
          testing::MatchesRegex("ticker: tick:[0-9]+;ticks:[0-9]+; timer"),
          testing::MatchesRegex("[0-9]+: follow:[0-9]+; end <- 2"),
          testing::MatchesRegex("[0-9]+:  condition to take from a Queue")));
}

TEST_P(WaitingPython, TheGilIsALockWithAHolder) {
  if (!GetParam().has_gil()) return;
  const RunningPython python(GetParam(), "waiting.py", {"gil"});
  EXPECT_EQ(waits_of_threads(Recorded({"dump", python.id()}).profile),
            (WaitsByName{{"refresher", "lock the GIL <- main"}}));
}

TEST_P(WaitingPython, AtItsExitItWaitsForTheThreadsThatAreNoDaemons) {
  const RunningPython python(GetParam(), "waiting.py", {"exits"});
  EXPECT_EQ(waits_of_threads(Recorded({"dump", python.id()}).profile)["main"],
            "end at its exit <- stays");
}

INSTANTIATE_TEST_SUITE_P(Python, WaitingPython, testing::ValuesIn(python_versions()),
                         [](const auto& test) { return test.param.name(); });

TEST(Python, LocksTakenInOppositeOrderAreADeadlock) {
  REQUIRE_PYTHON(kDebianPython);
  const RunningPython python(kDebianPython, "waiting.py", {"deadlock"});
  EXPECT_EQ(waits_of_threads(Recorded({"dump", python.id()}).profile), kDeadlockedWaits);
  EXPECT_THAT(run_hotstack({"dump", python.id()}).out, testing::ContainsRegex("[Dd]eadlock"));

  REQUIRE_PROGRAM("gcore");
  const TempDir folder;
  shell(folder, "gcore -o core " + python.id());
  EXPECT_EQ(
      waits_of_threads(Recorded({"dump", "--core", folder / ("core." + python.id())}).profile),
      kDeadlockedWaits);
}

// The scene has a pid namespace, so that its processes end with it.
std::string verdict_on_processes(const std::string& scene, const std::string& start_method) {
  Child outer({"unshare", "--pid", "--fork", "--kill-child", "--mount-proc", "sh", "-c",
               "mount -t tmpfs none /dev/shm && exec \"$@\"", "sh", kDebianPython.program(),
               program_source("processes.py"), scene, start_method});
  outer.await();
  const std::string id = run({"pgrep", "-P", outer.id()}).out;
  const std::string text = run_hotstack({std::to_string(std::stoi(id)), "-d", "4"}).out;
  return text.substr(0, text.find('\n'));
}

TEST(Python, TheLocksOfMultiprocessingLeadToTheOtherProcess) {
  REQUIRE_ROOT();
  REQUIRE_PYTHON(kDebianPython);
  for (const char* method : {"fork", "spawn"}) {
    EXPECT_THAT(verdict_on_processes("deadlock", method),
                testing::ContainsRegex("in take_both .* multiprocessing.Lock .*, held by .* in "
                                       "take_both .*a deadlock"));
  }
}

TEST(Python, AnIdlePoolOfProcessesIsInNoTrouble) {
  REQUIRE_ROOT();
  REQUIRE_PYTHON(kDebianPython);
  EXPECT_THAT(verdict_on_processes("idle", "fork"), testing::ContainsRegex("^(Idle|Unclear)"));
}

TEST(Python, APoolThatHasLostATaskIsToldFromOneWithASlowTask) {
  REQUIRE_ROOT();
  REQUIRE_PYTHON(kDebianPython);
  for (const char* method : {"fork", "spawn"}) {
    EXPECT_THAT(verdict_on_processes("lost", method),
                testing::ContainsRegex("^Blocked: .* in lost .* a task was lost"));
  }
  EXPECT_THAT(verdict_on_processes("slow", "fork"), testing::StartsWith("Unclear"));
}

TEST(Python, ALockThatWasAcquiredHasAProbableHolder) {
  REQUIRE_ROOT();
  REQUIRE_PYTHON(kDebianPython);
  EXPECT_THAT(verdict_on_processes("threads", "fork"),
              testing::ContainsRegex("^Probable deadlock: .* in acquire_both .* probably holds"));
}

TEST(Python, TasksThatHoldASemaphoreAndAwaitItsWaitersAreADeadlock) {
  REQUIRE_ROOT();
  REQUIRE_PYTHON(kDebianPython);
  EXPECT_THAT(verdict_on_processes("tasks", "fork"),
              testing::ContainsRegex("^Deadlock: .* in crawl .* for a Semaphore"));
}

TEST(Python, ACallThatBlocksInACoroutineHoldsUpTheLoop) {
  REQUIRE_ROOT();
  REQUIRE_PYTHON(kDebianPython);
  EXPECT_THAT(verdict_on_processes("loop", "fork"),
              testing::ContainsRegex("^Blocked: .* in look_up .* sleeps.* the event loop"));
}

TEST(Python, AnIdlePoolWaitsForNoLock) {
  REQUIRE_PYTHON(kDebianPython);
  const RunningPython python(kDebianPython, "waiting.py", {"idle"});
  const WaitsByName waits = waits_of_threads(Recorded({"dump", python.id()}).profile);
  EXPECT_EQ(waits.size(), 6);
  EXPECT_THAT(waits, testing::Each(testing::Pair(testing::_, "condition to take from a Queue")));
}

TEST(Python, ThreadsInAContainerHaveTheirHoldersAlsoWithoutTheKernelsIds) {
  REQUIRE_ROOT();
  const PythonBuild build{"3.9"};
  REQUIRE_PYTHON(build);
  Contained python(build.program(), {program_source("waiting.py"), "deadlock"});
  python.child().await();
  await_settled(std::stoi(python.id()));
  EXPECT_EQ(waits_of_threads(Recorded({"dump", python.id()}).profile), kDeadlockedWaits);
}

}  // namespace hotstack::test
