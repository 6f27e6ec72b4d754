#include <fmt/format.h>
#include <gmock/gmock.h>

#include "formats/printable.h"
#include "reading.h"

namespace hotstack::test {
namespace {

using testing::AllOf;
using testing::ContainsRegex;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::Not;

const View kOnlyRunning{.state = StateFilter::running};

TEST(PerfText, GivesThreadsAndFramesAndCountsSamples) {
  const std::string text = sample_file("perf.txt");
  EXPECT_EQ(stacks_in(text),
            "dd (501);[unknown];main;JS:*route /srv/node_modules/@app/router.js:12 1\n"
            "pool 1 (502);start_thread;[libstdc++.so.6.0.30];"
            "(anonymous namespace)::Pool::work<std::vector<int, std::allocator<int> > >;step;"
            "getppid 1\nswapper;[kernel] 1\n");
  EXPECT_EQ(stacks_in(text, kOnlyRunning), stacks_in(text, {}));
  EXPECT_THAT(stacks_in(text, {.inlined = false, .kernel = true}),
              ContainsRegex("start_thread;.*> >;getppid;entry_SYSCALL_64_.k. 1"));
  EXPECT_EQ(read_bytes(text).processes[0], (Process{.pid = 501, .name = "dd"}));
  EXPECT_THAT(written_as("text", read_bytes(text)), Not(HasSubstr("complete")));
}

TEST(PerfText, OtherChoicesOfFieldsAreRead) {
  EXPECT_EQ(stacks_in("   cc1 7  1.000001:  5 cycles:u:   4005d0 f+0x4 (/bin/cc1)\n"
                      "   cc1 7  1.000002: PERF_RECORD_EXIT(7:7):(1:1)\n"),
            "cc1 (7);f 1\n");
  EXPECT_EQ(stacks_in("app 7 \n\t  4005d0 f(int)\n\t  4005e0 main\n"), "app (7);main;f 1\n");
  EXPECT_EQ(stacks_in("app 7 cycles:\n\t  4005d0 f+0x4\n  a.c:3 (inlined)\n"
                      "\t  4005d0 main+0x4 (/bin/app)\n  a.c:9\n",
                      {.inlined = false, .lines = true}),
            "main (a.c:9) 1\n");
}

TEST(PerfText, HeadingNeedsNoFieldInParticular) {
  const std::string frames = "\n\t          4005d0 f\n\t          4005e0 main\n\n";
  for (const auto& [heading, thread] :
       {std::pair{"", "thread"},
        {"app ", "app"},
        {"  701 ", "thread (701)"},
        {"  360.751269: ", "thread"},
        {"  700/701   [001]   360.751269: cycles: ", "thread (701)"},
        {"pool 1   701 ", "pool 1 (701)"},
        {"pool 1   701    2004008 ", "pool 1 (701)"},
        {"app   701 U       360.751269: cycles: ", "app (701)"}}) {
    const std::string sample = heading + frames;
    EXPECT_EQ(stacks_in(sample + sample), thread + std::string(";main;f 2\n")) << heading;
  }
  EXPECT_EQ(stacks_in("          pool 1   701 cycles:      55cb3ac67431 f (/a)\n"),
            "pool 1 (701);f 1\n");
  EXPECT_EQ(stacks_in("  701   360.751269: cycles:      55cb3ac67431 f (/a)\n"),
            "thread (701);f 1\n");
}

TEST(PerfText, SampleThatLostItsStartIsLeftOut) {
  const Profile profile = read_bytes(
      "\n\t          4005e0 main (/a)\n\napp   701   360.751269: cycles: \n"
      "\t          4005d0 f (/a)\n\t          4005e0 main (/a)\n");
  EXPECT_EQ(written_as("folded", profile), "main;f 1\n");
  EXPECT_THAT(profile.warnings, ElementsAre(HasSubstr("line 2: left out")));
}

TEST(PerfText, JavasMethodsAreNamedAsInItsDumpsAndOtherGeneratedCodeIsLeftAlone) {
  const std::string text =
      "java 7 1.000001: cycles:\n\t10 RegExp:a ?b(c) (/tmp/perf-7.map)\n"
      "\t20 La/B;::f->La/C;::g->La/D;::h+0x4 (/tmp/perf-7.map)\n"
      "\t30 La/B;.e(La/C;)V (/tmp/perf-7.map)\n\t40 int a.B.d(long, a.C) (/tmp/perf-7.map)\n";
  EXPECT_EQ(stacks_in(text, {}), "a.B.d;a.B.e;a.B.f;a.C.g;a.D.h;RegExp:a ?b(c) 1\n");
  EXPECT_EQ(stacks_in(text, {.inlined = false}), "a.B.d;a.B.e;a.B.f;RegExp:a ?b(c) 1\n");
}

TEST(PerfText, OnlyTheFirstEventCounts) {
  const Profile profile = read_bytes(
      "a 7 1.000001: cpu_core/cycles/u:\n\t10 f (/a)\n\na 7 1.000002: instructions:\n\t20 g "
      "(/a)\n\n"
      "a 7 1.000003: cpu_atom/cycles/u:\n\t10 f (/a)\n");
  EXPECT_EQ(written_as("folded", profile), "f 2\n");
  EXPECT_THAT(profile.warnings, ElementsAre(HasSubstr("instructions is left out")));
}

TEST(PerfText, TracepointGivesNeitherStateNorItsArguments) {
  const Profile profile =
      read_bytes("sh 7 [000] 1.000001: sched:sched_process_exec: add hunter2 (x)\n\t10 f (/a)\n");
  EXPECT_EQ(written_as("folded", profile), "f 1\n");
  EXPECT_EQ(profile.threads[0].runs[0].state, ThreadState::unknown);
}

TEST(JavaText, GivesEachThreadOnceWithItsState) {
  const std::string text = sample_file("jstack.txt");
  EXPECT_EQ(stacks_in(text),
            "carrier (505);jdk.internal.vm.Continuation.run (Continuation.java:251);"
            "Job.run (Job.java:5);Job.spin (Job.java:12) 1\n"
            "fx (503);Fx.reprice (Fx.java:17);jdk.internal.misc.Unsafe.park 1\n"
            "payer \"1\" (502);java.lang.Thread.run (Thread.java:1583);"
            "Bank$$Lambda/0x00007f9944000a08.run;"
            "com.example.accounting.settlement.internal.Bank.settleAllAccounts (Bank.java:41) 1\n"
            "selector (504);sun.nio.ch.EPoll.wait 1\n");
  EXPECT_EQ(stacks_in(text, kOnlyRunning), "jdk.internal.vm.Continuation.run;Job.run;Job.spin 1\n");
  EXPECT_THAT(written_as("text", read_bytes(text)),
              ContainsRegex("\\(502\\)  [^\n]*in state BLOCKED"));
  EXPECT_EQ(read_bytes(text).processes[0].pid, 501);
}

TEST(JavaText, DeadlockIsFoundFromTheLocksOfTheLastDump) {
  const std::string text = sample_file("jstack.txt");
  const std::string freed = replace_all(text, "- locked <0x000000069ec1a918>", "- locked <0x10>");
  EXPECT_THAT(written_as("text", read_bytes(freed + text)), HasSubstr("Deadlock: "));
  EXPECT_THAT(written_as("text", read_bytes(text + freed)), Not(HasSubstr("eadlock")));
}

TEST(JavaText, DeadlockIsFoundFromTheHashesOfLocks) {
  const std::string text =
      "\"a\" Id=1 BLOCKED\n\tat A.f(A.java:1)\n\t-  blocked on a.B@1f\n\t-  locked a.B@2f\n\n"
      "#2 \"b\" BLOCKED 2024-05-04T10:00:00Z\n    at A.g(A.java:2)\n    - locked <a.B@1f>\n"
      "    - waiting to lock <a.B@2f>\n";
  EXPECT_THAT(written_as("text", read_bytes(text)), HasSubstr("Deadlock: "));
  EXPECT_THAT(written_as("text", read_bytes(replace_all(text, "blocked on", "waiting on"))),
              Not(HasSubstr("eadlock")));
}

TEST(JavaText, ReportOfADeadlockAloneGivesItsStacks) {
  const std::string text = sample_file("jstack.txt");
  EXPECT_EQ(stacks_in(text.substr(text.find("Found one"))),
            "fx;Fx.reprice (Fx.java:17);jdk.internal.misc.Unsafe.park 1\n");
}

TEST(JavaText, NameMayLookLikeTheEndOfAHeading) {
  for (const std::string name : {R"(left "q" #1)", R"(a" daemon b)", R"(a" Id=3)"}) {
    EXPECT_EQ(stacks_in(fmt::format("\"{0}\" #12 prio=5 nid=0x7 runnable\n\tat A.f(A.java:1)\n\n"
                                    "\"{0}\":\n\tat A.f(A.java:1)\n",
                                    name)),
              name + " (7);A.f (A.java:1) 1\n");
  }
  EXPECT_EQ(
      stacks_in("\"a\" prio=5 Id=7 BLOCKED on a.B@1f owned by \"b\" Id=8\n\tat A.f(A.java:1)\n"),
      "a (7);A.f (A.java:1) 1\n");
}

TEST(JavaText, OtherDialectsAreRead) {
  for (const char* text :
       {"#7 \"main\"\n      java.base/a.B.f(B.java:3)\n", "#7 \"main\"\na.B.f(B.java:3)\n",
        "\"main\" - Thread t@7\n\tat a.B.f(B.java:3)\n",
        "\"main\" #7\n\t- eliminated <owner is scalar replaced> (a a.C)\tat a.B.f(B.java:3)\n",
        "#7 \"main\" virtual WAITING 2024-05-04T10:00:00Z\n    at a.B.f(B.java:3)\n",
        "\"main\" daemon prio=5 Id=7 WAITING on a.B@74\n\tat app//a.B.f(B.java:3)\n"}) {
    EXPECT_EQ(stacks_in(text), "main (7);a.B.f (B.java:3) 1\n") << text;
  }
  EXPECT_EQ(
      stacks_in("Thread 7: (state = IN_JAVA)\n - a.B.f(long) @bci=0, line=3 (Compiled frame)\n",
                kOnlyRunning),
      "a.B.f 1\n");
}

TEST(JavaText, LogAroundAndWithinADumpAddsNoFrames) {
  const Profile profile = read_bytes(
      "\"a\" #1 prio=5 nid=0x7 runnable\n\tat A.f(A.java:1)\nINFO served /\n\tat A.g(A.java:2)\n"
      "java.io.IOException: closed\n\tat B.h(B.java:3)\n");
  EXPECT_EQ(written_as("folded", profile), "A.g;A.f 1\n");
  EXPECT_THAT(profile.warnings,
              ElementsAre(HasSubstr("line 3: left out"), HasSubstr("line 6: left out")));
}

TEST(PySpyText, GivesThreadsStatesAndTheGil) {
  const std::string text = sample_file("py-spy.txt");
  EXPECT_EQ(stacks_in(text),
            "MainThread (501);[libc.so.6];<module> (job.py:8);rest (job.py:4);clock_nanosleep 1\n"
            "Thread-1 (spin) (502);_bootstrap (threading.py:1032);"
            "recompute_every_cached_total (totals.py:140) 1\n");
  EXPECT_EQ(stacks_in(text, kOnlyRunning), "_bootstrap;recompute_every_cached_total 1\n");
  const Profile profile = read_bytes(text);
  EXPECT_THAT(profile.processes, ElementsAre(Process{.pid = 501, .name = "python3.12"}));
  EXPECT_THAT(written_as("text", profile), HasSubstr("Holding the GIL: thread 502"));
  EXPECT_THAT(written_as("text", profile, {.threads = {Pattern("501")}}),
              AllOf(HasSubstr("in state idle\n"), Not(HasSubstr("GIL"))));
}

TEST(PySpyText, ThreadsWithoutAKernelsIdStayApart) {
  EXPECT_EQ(
      stacks_in("Thread 0x7F10 (idle)\n    f (a.py:1)\nThread 0x7F20 (idle)\n    f (a.py:1)\n"),
      "0x7F10;f (a.py:1) 1\n0x7F20;f (a.py:1) 1\n");
}

TEST(GoText, GivesGoroutinesWithoutTheirCreators) {
  const std::string text = sample_file("go.txt");
  EXPECT_EQ(stacks_in(text),
            "goroutine (1);main.main (main.go:8);panic (panic.go:804) 1\n"
            "goroutine (6);main.work (main.go:20);[missing];"
            "github.com/example/warehouse/internal/storage/engine.(*Store[...]).append "
            "(store.go:114);sync.(*Mutex).Lock (mutex.go:90) 1\n");
  EXPECT_EQ(stacks_in(text, kOnlyRunning), "main.main;panic 1\n");
  EXPECT_THAT(stacks_in(text, {.inlined = false}), HasSubstr(".append 1\n"));
  EXPECT_THAT(written_as("text", read_bytes(text)), HasSubstr("in state [sync.Mutex.Lock]\n"));
}

TEST(GoText, EachStateIsOnTheHeadingOfItsGoroutines) {
  std::string text;
  for (int id = 1; id <= 6; ++id) {
    text += fmt::format("goroutine {0} [wait {0}]:\nmain.f()\n\t/m.go:3 +0x1\n\n", id);
  }
  const Profile profile = read_bytes(written_as("json", read_bytes(text)));
  for (int id = 1; id <= 6; ++id) {
    EXPECT_THAT(written_as("text", profile),
                HasSubstr(fmt::format("goroutine ({0})  in state [wait {0}]\n", id)));
    EXPECT_THAT(written_as("html", profile),
                HasSubstr(fmt::format("goroutine ({0}) <i>in state [wait {0}]</i>", id)));
  }
  EXPECT_THAT(written_as("text", profile, {.threads = {Pattern("^6$")}}),
              AllOf(HasSubstr("[wait 6]"), Not(ContainsRegex("wait [1-5]"))));
}

TEST(GoText, EachGoroutineZeroIsAThreadOfTheSnapshot) {
  const std::string frames = " [idle]:\nmain.f()\n\t/m.go:3 +0x1\n\n";
  const std::string dump = "goroutine 0 gp=0x10 m=0 mp=0x20" + frames +
                           "goroutine 0 gp=0x30 m=2 mp=0x40" + frames + "goroutine 1" + frames;
  EXPECT_THAT(written_as("text", read_bytes(dump)), testing::StartsWith("3 threads  one snapshot"));
  EXPECT_THAT(written_as("text", read_bytes(dump + dump)),
              testing::StartsWith("at least 1 thread  6 samples"));
}

TEST(GoText, LogMayPrefixOnlyTheFirstLine) {
  EXPECT_EQ(stacks_in("2024/05/04 10:00:00 hung: goroutine 99999999999 [select]:\nmain.f()\n"
                      "\t/a b/m.go:3 +0x1\n...additional frames elided...\n"),
            "goroutine_99999999999;[truncated];main.f (m.go:3) 1\n");
}

TEST(GoText, CountsOfPprofAreReadOnlyForGoroutines) {
  const std::string group = "3 @ 0x10 0x20\n# labels: {}\n#\t0x10\tmain.f+0x1d\t\t/m.go:5\n\n";
  EXPECT_EQ(
      stacks_in("goroutine profile: total 3\n" + group + "threadcreate profile: total 3\n" + group),
      "goroutines;main.f (m.go:5) 3\n");
}

TEST(GoText, StackThatFillsPprofsBufferIsMarkedUnlessItEndsAsOthersDo) {
  std::string addresses = "1 @";
  for (int i = 0; i < 31; ++i) addresses += " 0x10";
  EXPECT_EQ(stacks_in("goroutine profile: total 3\n1 @ 0x10 0x99\n#\t0x10\tm.f+0x1\t/m.go:5\n\n" +
                          addresses + " 0x99\n#\t0x10\tm.g+0x1\t/m.go:5\n\n" + addresses +
                          " 0x10\n#\t0x10\tm.h+0x1\t/m.go:5\n",
                      {}),
            "[truncated];m.h 1\nm.f 1\nm.g 1\n");
}

TEST(DumpText, CleanDumpsGiveNoWarningAndNoSecret) {
  for (const char* name : {"perf.txt", "jstack.txt", "py-spy.txt", "go.txt"}) {
    const Profile profile = read_bytes(sample_file(name));
    EXPECT_THAT(profile.warnings, IsEmpty()) << name;
    EXPECT_THAT(written_as("json", profile), Not(HasSubstr("hunter2"))) << name;
  }
  EXPECT_THAT(refusal_of("Process 7: a --token=hunter2\n"), Not(HasSubstr("hunter2")));
}

TEST(DumpText, CutOffFrameIsWarnedOfAndMarked) {
  for (const auto& [name, end] : {std::pair{"perf.txt", "bin/server)"},
                                  {"jstack.txt", "Thread.java:1583"},
                                  {"py-spy.txt", ":1032"},
                                  {"go.txt", "0x3, 0x3"}}) {
    const std::string text = sample_file(name);
    const Profile profile = read_bytes(text.substr(0, text.find(end)));
    EXPECT_THAT(profile.warnings, ElementsAre(HasSubstr("cut off"))) << name;
    EXPECT_THAT(written_as("folded", profile), HasSubstr("[truncated];")) << name;
  }
}

TEST(DumpText, DamagedFrameWithinAStackLeavesAMark) {
  EXPECT_EQ(
      stacks_in("\"a\" #1 nid=7 runnable\n\tat A.f(A.java:1)\n\tat A.g(A.ja\n\tat A.h(A.java:3)\n",
                {}),
      "A.h;[missing];A.f 1\n");
}

TEST(DumpText, SeveralToolsInOneTicketAreAllRead) {
  std::string ticket;
  uint64_t samples = 0;
  for (const char* name : {"gdb.txt", "perf.txt", "jstack.txt", "py-spy.txt", "go.txt"}) {
    ticket += sample_file(name) + "\nand then:\n";
    samples += read_bytes(sample_file(name)).samples();
  }
  EXPECT_EQ(read_bytes(ticket).samples(), samples);
  EXPECT_THAT(read_bytes(ticket).warnings, IsEmpty());
}

TEST(DisplayWidth, FollowsUnicode) {
  EXPECT_EQ(display_width("a漢⌚"), 5);
  EXPECT_EQ(display_width("กิ"), 1);
}

}  // namespace
}  // namespace hotstack::test
