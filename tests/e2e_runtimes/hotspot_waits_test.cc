// What Java threads wait for, and who holds that. The scenes are those of Locks.java.
#include <gmock/gmock.h>
#include <sys/syscall.h>

#include <algorithm>
#include <map>
#include <regex>
#include <sstream>

#include "e2e_runtimes/jvms.h"
#include "e2e_runtimes/recorded.h"
#include "os/parse.h"

namespace hotstack::test::java {
namespace {

using ByThread = std::map<std::string, std::string>;

const Arguments kAllScenes = {"monitors",  "locks",        "upgrade", "notified",
                              "signalled", "initializers", "idle",    "abandoned"};

const ByThread kAllWaits = {
    {"debit", "lock: the monitor of a Locks$Account, by credit"},
    {"credit", "lock: the monitor of a Locks$Bank, by debit"},
    {"audit", "lock: the monitor of a Locks$Bank, by debit"},
    {"writer", "lock: a ReentrantLock, by reader"},
    {"reader", "lock: a ReentrantReadWriteLock, by writer"},
    {"patient", "timed lock: a ReentrantLock, by reader"},
    {"upgrader", "lock: a ReentrantReadWriteLock, by upgrader"},
    {"late reader", "lock: a ReentrantReadWriteLock"},
    {"notified", "lock: the monitor of a Locks$Account, by notifier"},
    {"notifier", "lock: the monitor of a Locks$Bank, by notified"},
    {"signalled", "lock: a ReentrantLock, by signaller"},
    {"signaller", "lock: a ReentrantLock, by signalled"},
    {"egg", "lock: the initialization of Locks$Hen, by hen"},
    {"hen", "lock: the initialization of Locks$Egg, by egg"},
    {"latch", "condition: on a CountDownLatch"},
    {"joiner", "end: , by latch"},
    {"stayer", "condition: in Thread.join on itself"},
    {"no joiner", "condition: in Object.wait on a Thread"},
    {"class", "condition: in Object.wait on class Locks$Bank"},
    {"future", "condition: on a CompletableFuture"},
    {"unbegun", "condition: on a FutureTask that no thread has begun"},
    {"runner", "condition: on a CompletableFuture"},
    {"asker", "condition: on a FutureTask, by runner"},
    {"one of 1", "condition: on a CompletableFuture"},
    {"one of 2", "condition: on a CompletableFuture while other tasks queue for its pool"},
    {"condition", "condition: on a Condition"},
    {"abandoned", "lock: a ReentrantLock, by thread \"gone\", which has ended"}};

Arguments scene_arguments(const Arguments& flags, const Arguments& scenes) {
  return Arguments{"-cp", kClasses, "-Xmx64m", "-Xint",
                   "-Dlibrary=" + target_path("java_mutex.so")} +
         flags + Arguments{"Locks"} + scenes;
}

// Up to version 21, one of a monitor's waiters wakes now and then, to look at it again.
void stop_while_all_sleep(const Child& jvm) {
  const auto is_in_call = [](pid_t tid) {
    const std::string call = read_file("/proc/" + std::to_string(tid) + "/syscall").value_or("");
    return std::ranges::any_of(
        std::array{SYS_futex, SYS_read, SYS_accept, SYS_restart_syscall},
        [&](int number) { return call.starts_with(std::to_string(number) + " "); });
  };
  ASSERT_TRUE(eventually([&] {
    jvm.signal(SIGCONT);
    await_settled(jvm.pid());
    stop_process(jvm.pid());
    return std::ranges::all_of(threads_of(jvm.pid()), is_in_call);
  }));
}

// Each as "lock: what, by holder", without addresses.
ByThread waits_in(const Profile& profile) {
  const std::map<Awaited, std::string> kinds = {{Awaited::lock, "lock"},
                                                {Awaited::condition, "condition"},
                                                {Awaited::end, "end"},
                                                {Awaited::timer, "timer"}};
  std::map<uint64_t, std::string> names;
  for (const Thread& thread : profile.threads) names[thread.tid] = thread.name;
  ByThread waits;
  for (const ThreadWait& told : profile.processes.at(0).facts.roll.waits) {
    const RuntimeWait& wait = told.wait;
    std::string text = (wait.timed ? "timed " : "") + kinds.at(wait.kind) + ": " +
                       wait.what.substr(0, wait.what.find(" (0x"));
    for (const uint64_t holder : wait.holders) text.append(", by ").append(names[holder]);
    waits[names[told.tid]] = wait.other_holder.empty() ? text : text + ", by " + wait.other_holder;
  }
  return waits;
}

// Who waits for whom in the deadlocks that the JVM finds itself.
ByThread holders_by_jstack(int version, const Child& jvm) {
  const std::string text =
      run({jdk_tool(version, "jstack"), "-J-XX:TieredStopAtLevel=1", "-l", jvm.id()}).out;
  const std::regex waiter(R"re("(.*)":)re");
  const std::regex holder(R"re( *which is held by "(.*)")re");
  ByThread holders;
  std::istringstream lines(text);
  std::string thread;
  std::smatch match;
  for (std::string line; std::getline(lines, line);) {
    if (std::regex_match(line, match, waiter)) thread = match[1];
    if (std::regex_match(line, match, holder)) holders[thread] = match[1];
  }
  return holders;
}

struct Setting {
  int version;
  Arguments flags;
};

void PrintTo(const Setting& setting, std::ostream* out) {
  *out << setting.version;
  for (const std::string& flag : setting.flags)
    *out << '_' << std::regex_replace(flag, std::regex(R"(-XX:|\W)"), "");
}

class JavaWaits : public testing::TestWithParam<Setting> {
 protected:
  void SetUp() override { REQUIRE_JDK(GetParam().version); }
};
// Each way of locking, each kind of reference, and each collector whose heap is measured.
INSTANTIATE_TEST_SUITE_P(
    Java, JavaWaits,
    testing::Values(Setting{8, {"-XX:+UseSerialGC", "-XX:BiasedLockingStartupDelay=0"}},
                    Setting{11, {"-XX:+UseParallelGC", "-XX:-UseCompressedOops"}},
                    Setting{17, {"-XX:+UseG1GC"}},
                    Setting{21,
                            {"-XX:+UseParallelGC", "-XX:+UnlockExperimentalVMOptions",
                             "-XX:LockingMode=2"}},
                    Setting{25, {"-XX:+UseG1GC", "-XX:+UseCompactObjectHeaders"}},
                    Setting{25, {"-XX:+UseSerialGC", "-XX:LockingMode=1"}}),
    testing::PrintToStringParamName());

TEST_P(JavaWaits, HaveTheirHoldersAfterACollectionAndIncludeThoseOfJstack) {
  const Jvm jvm(GetParam().version,
                scene_arguments(GetParam().flags, kAllScenes + Arguments{"heap", "collect"}));
  stop_while_all_sleep(jvm);
  const Recorded dump({"dump", jvm.id()});
  ByThread waits = waits_in(dump.profile);
  for (const auto& [thread, wait] : kAllWaits) EXPECT_EQ(waits[thread], wait) << thread;

  const HeapUse heap = dump.profile.processes.at(0).facts.roll.heap;
  EXPECT_EQ(heap.most, 64U << 20);
  EXPECT_GT(heap.used, 20'000'000U);
  EXPECT_LT(heap.used, 30'000'000U);

  jvm.signal(SIGCONT);
  const ByThread holders = holders_by_jstack(GetParam().version, jvm);
  EXPECT_GE(holders.size(), 4U);
  for (const auto& [thread, holder] : holders) {
    EXPECT_THAT(waits[thread], testing::EndsWith(", by " + holder)) << thread;
  }
}

class JavaWaitsUnderZgc : public JavaWaits {};
INSTANTIATE_TEST_SUITE_P(Java, JavaWaitsUnderZgc,
                         testing::Values(Setting{17, {"-XX:+UseZGC"}}, Setting{21, {"-XX:+UseZGC"}},
                                         Setting{21, {"-XX:+UseZGC", "-XX:+ZGenerational"}},
                                         Setting{25, {"-XX:+UseZGC"}}),
                         testing::PrintToStringParamName());

// Its references to what it has moved stay as they were, for a number of collections that varies.
TEST_P(JavaWaitsUnderZgc, AreReadThroughStaleReferences) {
  Arguments scenes = Arguments{"litter"} + kAllScenes;
  for (int collections = 1; collections <= 3; ++collections) {
    scenes = scenes + Arguments{"litter", "collect"};
    const Jvm jvm(GetParam().version, scene_arguments(GetParam().flags, scenes));
    stop_while_all_sleep(jvm);
    ByThread waits = waits_in(Recorded({"dump", jvm.id()}).profile);
    for (const auto& [thread, wait] : kAllWaits)
      EXPECT_EQ(waits[thread], wait) << thread << " after " << collections;
  }
}

class JavaVirtualThreads : public JavaWaits {};
INSTANTIATE_TEST_SUITE_P(Java, JavaVirtualThreads,
                         testing::Values(Setting{21, {"-XX:+UseG1GC"}},
                                         Setting{25, {"-XX:+UseSerialGC"}},
                                         Setting{25, {"-XX:+UseZGC"}}),
                         testing::PrintToStringParamName());

TEST_P(JavaVirtualThreads, ThatAreNotMountedHaveTheirStacksAndWaits) {
  const Jvm jvm(GetParam().version, scene_arguments(GetParam().flags, {"virtual", "collect"}));
  const Recorded dump({"dump", jvm.id()});
  const Profile& profile = dump.profile;
  std::map<std::string, TaskGroup> tasks;
  for (const TaskGroup& group : profile.processes.at(0).facts.roll.tasks) tasks[group.name] = group;
  ASSERT_EQ(tasks.size(), 4U);
  EXPECT_EQ(tasks.at("left").wait.holders, tasks.at("right").ids);
  EXPECT_EQ(tasks.at("right").wait.holders, tasks.at("left").ids);
  EXPECT_EQ(tasks.at("sleeper").wait.kind, Awaited::timer);
  EXPECT_EQ(tasks.at("deep").wait.what, "on a CountDownLatch");

  std::map<std::string, int> calls;
  for (const FrameId id : profile.stacks.frames(tasks.at("deep").stack))
    ++calls[profile.frames[id].function];
  EXPECT_EQ(calls["java.util.concurrent.CountDownLatch.await"], 1);
  EXPECT_EQ(calls["Locks.descend"], 21);
  EXPECT_EQ(calls["jdk.internal.vm.Continuation.enter"], 1);
  EXPECT_THAT(run_hotstack({"dump", jvm.id()}).out,
              testing::StartsWith("Deadlock: virtual thread"));
}

TEST_P(JavaVirtualThreads, AndPlatformThreadsNameEachOtherAsHolders) {
  const Jvm jvm(GetParam().version, scene_arguments(GetParam().flags, {"mixed", "collect"}));
  EXPECT_THAT(run_hotstack({"dump", jvm.id()}).out,
              testing::AllOf(testing::ContainsRegex("host[^\n]*held by virtual thread [0-9]"),
                             testing::HasSubstr("held by thread \"host\"")));
}

TEST(JavaVerdict, VirtualThreadsInACycleOfMonitorsAreADeadlock) {
  REQUIRE_JDK(25);
  for (const char* collector : {"-XX:+UseG1GC", "-XX:+UseZGC"}) {
    const Jvm jvm(25,
                  scene_arguments({collector}, {"litter", "virtualMonitors", "litter", "collect"}));
    EXPECT_THAT(run_hotstack({"dump", jvm.id()}).out,
                testing::AllOf(testing::StartsWith("Deadlock: virtual thread"),
                               testing::HasSubstr("wants the monitor of a Locks$Account"),
                               testing::ContainsRegex("audit[^\n]*held by virtual thread [0-9]")));
  }
}

TEST(JavaSafepoints, ALoopWithoutAPollIsSaidToHoldOneUp) {
  REQUIRE_JDK(17);
  const Jvm jvm(
      17, {"-cp", kClasses, "-XX:+UseSerialGC", "-XX:-TieredCompilation", "-Xcomp",
           "-XX:CompileCommand=quiet", "-XX:CompileCommand=compileonly,NoPoll::count", "NoPoll"});
  record_until(jvm, 50, {}, [](const Recorded& recorded) {
    const auto held = std::ranges::find(recorded.stacks, "Holding up a safepoint",
                                        [](const SeenStack& stack) { return stack.note.activity; });
    if (held == recorded.stacks.end()) return false;
    return held->path().ends_with("NoPoll.main;NoPoll.count");
  });
}

TEST(JavaVerdict, ACycleOfLocksIsADeadlockAlsoInAContainer) {
  REQUIRE_ROOT();
  REQUIRE_JDK(21);
  Contained jvm(std::filesystem::canonical(jdk_tool(21, "java")), scene_arguments({}, {"locks"}));
  jvm.child().await();
  EXPECT_THAT(
      run_hotstack({"dump", jvm.id()}).out,
      testing::AllOf(testing::StartsWith("Deadlock: "), testing::HasSubstr("wants a ReentrantLock"),
                     testing::HasSubstr("wants a ReentrantReadWriteLock")));
}

TEST(JavaVerdict, ACycleThroughANativeMutexIsADeadlock) {
  REQUIRE_JDK(25);
  const Jvm jvm(25, scene_arguments({}, {"jni"}));
  EXPECT_THAT(
      run_hotstack({"dump", jvm.id()}).out,
      testing::AllOf(testing::StartsWith("Deadlock: "), testing::HasSubstr("wants native_mutex"),
                     testing::HasSubstr("wants the monitor of a Locks$Bank")));
}

TEST(JavaVerdict, IdleThreadsAreNoDeadlock) {
  REQUIRE_JDK(17);
  const Jvm jvm(17, scene_arguments({}, {"idle"}));
  const Outcome dump = run_hotstack({"dump", jvm.id()});
  EXPECT_THAT(dump.out, testing::HasSubstr("on a CountDownLatch"));
  EXPECT_THAT(dump.out, testing::Not(testing::HasSubstr("eadlock")));
}

TEST(JavaVerdict, WaitsForAPoolAndForAChildAreFollowed) {
  REQUIRE_PROGRAM("javac");
  const TempDir folder;
  shell(folder, "javac -d . $PROGRAMS/Stalled.java");
  for (const auto& [scene, verdict] :
       {std::pair{"pool", " in Stalled.audit [^\n]* on a Semaphore"},
        {"child", " in Stalled.convert [^\n]* its child yes [^\n]* a full pipe"}}) {
    Child program({"java", "-Xint", "-cp", folder.path(), "Stalled", scene});
    program.await();
    EXPECT_THAT(run_hotstack({program.id(), "-d", "3"}).out,
                testing::ContainsRegex(std::string("^Blocked: [^\n]*") + verdict));
  }
}

}  // namespace
}  // namespace hotstack::test::java
