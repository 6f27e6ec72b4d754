#include <gmock/gmock.h>

#include <algorithm>
#include <filesystem>
#include <map>
#include <regex>
#include <set>
#include <sstream>

#include "e2e_runtimes/jvms.h"
#include "e2e_runtimes/recorded.h"
#include "support/compiled.h"
#include "support/require.h"

namespace hotstack::test::java {
namespace {

using testing::Contains;
using testing::ElementsAre;
using testing::EndsWith;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::Not;
using testing::StartsWith;

using Lines = std::vector<std::string>;

// `commands` steer the compilers, so that each kind of frame is sure to occur.
Arguments java_arguments(const Arguments& commands, const Arguments& rest) {
  Arguments all = {"-cp", kClasses, "-Xbatch", "-Xmx64m", "-XX:CompileCommand=quiet"};
  for (const std::string& command : commands) all.push_back("-XX:CompileCommand=" + command);
  return all + rest;
}

Arguments parked_arguments(const Arguments& flags) {
  return java_arguments({"exclude,Parked::gate", "exclude,Parked::drive"},
                        flags + Arguments{"-XX:-TieredCompilation", "Parked"});
}

// The Java frames of each thread that has some, outermost first, as "function file:line".
std::map<std::string, Lines> java_stacks(const Recorded& dump) {
  std::map<std::string, Lines> threads;
  for (const SeenStack& stack : dump.stacks) {
    EXPECT_EQ(stack.end, StackEnd::root) << stack.path();
    for (const Frame& frame : stack.frames) {
      if (frame.kind != frame_kind("java")) continue;
      const std::string where = frame.file + ":" + std::to_string(frame.line);
      threads[stack.thread].push_back(frame.function + (frame.line > 0 ? " " + where : ""));
    }
  }
  return threads;
}

std::map<std::string, Lines> java_stacks(const std::string& thread_print) {
  const std::regex heading(R"re("(.*)" .*)re");
  // Without the address of a hidden class, and the module.
  const std::regex call(R"(\tat ([^/]*)(?:/\w+)?(\.[^.]+)\((?:.*/)?(.*)\))");
  std::map<std::string, Lines> threads;
  std::istringstream text(thread_print);
  std::string thread;
  std::smatch match;
  for (std::string line; std::getline(text, line);) {
    if (std::regex_match(line, match, heading)) thread = match[1];
    if (!std::regex_match(line, match, call)) continue;
    const std::string where = match.str(3).find(':') != line.npos ? " " + match.str(3) : "";
    threads[thread].insert(threads[thread].begin(), match.str(1).append(match.str(2)) + where);
  }
  return threads;
}

// The functions that begin with `prefix`, as "outer;inner;".
std::string path_in(const SeenStack& stack, const std::string& prefix) {
  std::string path;
  for (const Frame& frame : stack.frames) {
    if (frame.function.starts_with(prefix)) path.append(frame.function).append(";");
  }
  return path;
}

// Hands over the stacks that `jvm` shows in Java or in a stub, until there have been `least` and
// `enough` agrees. Nearly all of them must reach their root, with no name lost to a collection.
void sample(const Child& jvm, int least, const std::function<void(const SeenStack&)>& check,
            const std::function<bool()>& enough) {
  int seen = 0;
  Lines cut;
  record_until(jvm, 400, {"-r", "2000"}, [&](const Recorded& recorded) {
    EXPECT_THAT(recorded.warnings(), IsEmpty());
    for (const SeenStack& stack : recorded.stacks) {
      if (std::ranges::count(stack.frames, frame_kind("java"), &Frame::kind) == 0 &&
          std::ranges::count(stack.frames, FrameKind::jit, &Frame::kind) == 0) {
        continue;
      }
      ++seen;
      if (stack.end == StackEnd::root && path_in(stack, "[generated code]").empty()) {
        check(stack);
      } else {
        cut.push_back(stack.path());
      }
    }
    return seen >= least && enough();
  });
  EXPECT_LE(cut.size(), 2 + seen / 100) << testing::PrintToString(cut);
}

// What Calls does below Calls.a.
void expect_true_calls(const SeenStack& stack) {
  const std::string path = path_in(stack, "Calls");
  const size_t start = path.find("Calls.repeat;");
  if (start == path.npos) {
    EXPECT_THAT(path, Not(HasSubstr(".a"))) << stack.path();
    return;
  }
  const std::string below = path.substr(start);
  const Lines truths = {"Calls.repeat;Calls.a;Calls$First.ab;Calls.aba;Calls.abaa;",
                        "Calls.repeat;Calls.a;Calls$Second.ab;Calls.abb;",
                        "Calls.repeat;Calls.a;Calls$Third.ab;Calls.abc;"};
  EXPECT_THAT(truths, Contains(StartsWith(below))) << stack.path();
  if (stack.frames.back().function.find("arraycopy") != path.npos) {
    EXPECT_THAT(below, EndsWith("Calls.abb;")) << stack.path();
  }
}

class HotSpot : public testing::TestWithParam<int> {
 protected:
  void SetUp() override { REQUIRE_JDK(GetParam()); }
};
INSTANTIATE_TEST_SUITE_P(Java, HotSpot, testing::Values(8, 11, 17, 21, 25),
                         testing::PrintToStringParamName());

TEST_P(HotSpot, AThreadThatASignalStoppedInTheInterpreterHasItsWholeStack) {
  const Jvm jvm(GetParam(), {"-Xint", "-XX:-UsePerfData", "-cp", kClasses, "Spin"});
  // At first it may still be printing.
  EXPECT_TRUE(eventually([&] {
    jvm.signal(SIGCONT);
    folded_profile({jvm.id(), "-n", "2"});
    stop_process(jvm.pid());
    return folded_profile({jvm.id(), "-n", "5"}).count("Spin.outer;Spin.middle;Spin.leaf") == 5;
  }));
  // An attach makes a thread stop twice.
  const auto switches = [&] {
    uint64_t sum = 0;
    for (const pid_t tid : threads_of(jvm.pid())) sum += voluntary_switches(tid);
    return sum;
  };
  ASSERT_TRUE(eventually([&] { return is_wholly_stopped(jvm.pid()); }));
  const uint64_t before = switches();
  folded_profile({jvm.id(), "-n", "5", "--no-stop"});
  EXPECT_EQ(switches(), before);
  folded_profile({jvm.id(), "-n", "50"});
  EXPECT_LT(switches() - before, 50U);
}

TEST_P(HotSpot, ParkedThreadsAgreeWithJcmdAlsoWhileTheJvmIsStopped) {
  // These lay objects out in different ways, and a thread's name is an object.
  const std::map<int, Arguments> heaps = {{8, {"-XX:+UseParallelGC"}},
                                          {11, {"-XX:-UseCompressedOops"}},
                                          {17, {"-XX:+UseG1GC"}},
                                          {21, {"-XX:+UseZGC", "-XX:+ZGenerational"}},
                                          {25, {"-XX:+UseCompactObjectHeaders"}}};
  const Jvm jvm(GetParam(), parked_arguments(heaps.at(GetParam())));
  const Outcome printed =
      run({jdk_tool(GetParam(), "jcmd"), "-J-XX:TieredStopAtLevel=1", "-J-Dfile.encoding=UTF-8",
           "-J-Dstdout.encoding=UTF-8", jvm.id(), "Thread.print"});
  const auto expected = java_stacks(printed.out);
  ASSERT_GT(expected.size(), 10) << printed.out << printed.err;

  await_settled(jvm.pid());
  stop_process(jvm.pid());
  const Recorded dump({"dump", jvm.id()});
  EXPECT_EQ(state_letter(jvm.pid()), 'T');
  EXPECT_THAT(dump.warnings(), IsEmpty());
  auto found = java_stacks(dump);
  for (const auto& [thread, lines] : expected) {
    // jcmd writes what lies beyond 16 bits in the JVM's own encoding.
    const bool odd = thread.starts_with("parked in an initializer");
    if (!odd && !thread.starts_with("parked") && thread != "main") continue;
    EXPECT_EQ(found[odd ? "parked in an initializer, 日本 😴" : thread], lines) << thread;
  }

  Lines inlined;
  for (const Frame& frame : dump.stack_with("Parked.outer").frames) {
    if (frame.kind == frame_kind("java") && frame.inlined) inlined.push_back(frame.function);
  }
  EXPECT_THAT(inlined, ElementsAre("Parked.middle", "Parked.leaf"));
  EXPECT_THAT(dump.stack_with("Parked$Slow.<clinit>").path(),
              testing::ContainsRegex("JavaCalls::call_helper;call_stub;java.lang.Thread.run;.*;"
                                     "InstanceKlass::.*;call_stub;Parked.Slow.<clinit>;.*"
                                     "Unsafe.park;Unsafe_Park;"));
  Lines names;
  for (const Thread& thread : dump.profile.threads) names.push_back(thread.name);
  EXPECT_THAT(names, Contains("VM Periodic Task Thread"));
  EXPECT_THAT(names, Contains("C2 CompilerThread0"));
  if (GetParam() == 21) {
    EXPECT_THAT(names, Contains("ZUncommitter"));
  }
}

TEST_P(HotSpot, SamplesInProloguesAdaptersAndStubsHaveTheirTrueCallers) {
  const Jvm jvm(GetParam(), java_arguments({"dontinline,Calls*::*", "exclude,Calls::aba",
                                            "exclude,Calls$Third::ab"},
                                           {"-XX:-TieredCompilation", "Calls"}));
  // Calls.abaa is little more than a prologue and an epilogue.
  std::set<std::string> unseen = {"Calls.abaa",    "Calls.aba",        "Calls$Third.ab",
                                  "vtable chunks", "I2C/C2I adapters", "arraycopy"};
  const auto check = [&](const SeenStack& stack) {
    if (stack.thread != "main") return;
    EXPECT_THAT(stack.path(), HasSubstr(";call_stub;Calls.main;Calls.repeat"));
    expect_true_calls(stack);
    const std::string& leaf = stack.frames.back().function;
    unseen.erase(leaf.find("arraycopy") != leaf.npos ? "arraycopy" : leaf);
  };
  sample(jvm, 300, check, [&] { return unseen.empty(); });
  EXPECT_THAT(unseen, IsEmpty());
}

TEST_P(HotSpot, NoNameOutlivesItsClassWhileCodeIsDeoptimizedAndFreed) {
  const Jvm jvm(GetParam(), java_arguments({}, {"-XX:ReservedCodeCacheSize=4m", "Churn"}));
  // One generation of the thread's own colour, or none.
  const std::regex truth(
      R"((Churn\$(\w+)\.(<init>|applyAsInt);(Churn\$\2\.outer\2;(Churn\$\2\.inner\2;)?)?)?)");
  std::set<std::string> generations;
  const auto check = [&](const SeenStack& stack) {
    if (!stack.thread.ends_with(" classes come and go")) return;
    const std::string own = path_in(stack, "Churn$" + stack.thread.substr(0, 4));
    EXPECT_EQ(path_in(stack, "Churn$Pink") + path_in(stack, "Churn$Blue"), own) << stack.thread;
    std::smatch match;
    EXPECT_TRUE(std::regex_match(own, match, truth)) << stack.path();
    generations.insert(match[2]);
  };
  sample(jvm, 200, check, [&] { return generations.size() > 10; });
}

// A perf event's sample is read late, and cannot be taken again.
TEST(HotSpotWithoutAStop, CodeThatTookAnothersPlaceDoesNotLendItsName) {
  REQUIRE_JDK(25);
  REQUIRE_ROOT();
  const Jvm jvm(25, java_arguments({}, {"-XX:ReservedCodeCacheSize=4m", "Churn"}));
  int named = 0;
  record_until(jvm, 100, {"--no-stop", "-r", "50"}, [&](const Recorded& recorded) {
    for (const SeenStack& stack : recorded.stacks) {
      if (!stack.thread.ends_with(" classes come and go")) continue;
      const std::string own = path_in(stack, "Churn$" + stack.thread.substr(0, 4));
      EXPECT_EQ(path_in(stack, "Churn$Pink") + path_in(stack, "Churn$Blue"), own) << stack.thread;
      named += own.empty() ? 0 : 1;
    }
    return named >= 10;
  });
}

TEST(HotSpotThreads, AVirtualThreadStandsOnItsCarrier) {
  REQUIRE_JDK(25);
  const Jvm jvm(25, java_arguments({"dontinline,Calls*::*"}, {"Calls", "virtual"}));
  int in_calls = 0;
  const auto check = [&](const SeenStack& stack) {
    if (path_in(stack, "Calls.a").empty()) return;
    ++in_calls;
    expect_true_calls(stack);
    EXPECT_THAT(stack.thread, StartsWith("ForkJoinPool-1-worker-"));
    EXPECT_THAT(stack.path(), HasSubstr("java.lang.VirtualThread.runContinuation;"));
  };
  sample(jvm, 100, check, [&] { return in_calls > 50; });
}

TEST(HotSpotTargets, FromTheHostIntoAContainer) {
  REQUIRE_ROOT();
  REQUIRE_JDK(21);
  Contained jvm(std::filesystem::canonical(jdk_tool(21, "java")), parked_arguments({}));
  jvm.child().await();
  const Recorded dump({"dump", jvm.id()});
  const std::string line = std::to_string(marked_line("Parked.java", "leaf"));
  EXPECT_THAT(java_stacks(dump)["parked in a method that was inlined"],
              Contains("Parked.leaf Parked.java:" + line))
      << dump;
}

TEST(HotSpotTargets, AJvmIsFollowedFromItsStartToItsEnd) {
  REQUIRE_JDK(17);
  const Recorded recorded(Arguments{"-r", "500", "--", jdk_tool(17, "java"), "-Xshare:off", "-cp",
                                    kClasses, "-Djava.system.class.loader=SlowLoader",
                                    "--list-modules"});
  EXPECT_THAT(recorded.warnings(), IsEmpty());
  EXPECT_THAT(recorded.stack_with("java.lang.System.initPhase3").path(),
              HasSubstr(";Threads::create_vm;"));
}

TEST(HotSpotTargets, AnUnknownVersionHasNativeFramesAndOneWarningWhoseAdviceWorks) {
  REQUIRE_JDK(24);
  const Jvm jvm(24, java_arguments({"dontinline,Spin::*"}, {"Spin"}));
  const Recorded native({jvm.id(), "-n", "10"});
  EXPECT_THAT(native.warnings(),
              ElementsAre(testing::AllOf(HasSubstr("is version 24"), HasSubstr("perfmap"))));
  EXPECT_THAT(native.stack_with("[generated code]").lines(frame_kind("java")), IsEmpty());
  EXPECT_THAT(native.stack_with("VMThread::run").end, StackEnd::root);

  EXPECT_TRUE(eventually([&] {
    run({jdk_tool(24, "jcmd"), jvm.id(), "Compiler.perfmap"});
    const Folded folded = folded_profile({jvm.id(), "--cpu", "-n", "20"});
    return folded.count("Spin.outer;Spin.middle;Spin.leaf") > 0 && folded.count("JavaMain") > 0;
  }));
  std::filesystem::remove("/tmp/perf-" + jvm.id() + ".map");
}

}  // namespace
}  // namespace hotstack::test::java
