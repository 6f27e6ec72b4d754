#include "formats/text/text.h"

#include <gmock/gmock.h>

#include <sstream>

#include "formats/printable.h"
#include "formats/text/page.h"
#include "os/parse.h"
#include "support/made_profile.h"

namespace hotstack::test {
namespace {

using testing::ContainsRegex;
using testing::HasSubstr;
using testing::Not;
using testing::StartsWith;

constexpr auto kAsleep = ThreadState::sleeping;

std::string text_of(const MadeProfile& made, const View& view = {}, const Screen& screen = {}) {
  std::ostringstream out;
  write_text(made.profile, view, screen, out);
  return out.str();
}

std::string repeated(const std::string& frames, int times) {
  std::string text;
  while (times-- > 0) text += frames;
  return text;
}

MadeProfile busy_server(int idle_threads) {
  MadeProfile made;
  for (int i = 0; i < idle_threads; ++i) {
    made.thread(101 + i, "worker-" + std::to_string(i))
        .add("start;next_job@pool.cc:31;pthread_cond_wait", 100, kAsleep, StackEnd::root,
             {"futex"});
  }
  const std::string outer = "start;work@pool.cc:52;rebuild@index.cc:88;";
  made.thread(100, "indexer")
      .add(outer + "probe@table.cc:141;+hash_key@hash.h:17", 60)
      .add(outer + "probe@table.cc:139", 15)
      .add(outer + "probe@table.cc:140", 5)
      .add("start;work@pool.cc:50;rest", 20, kAsleep, StackEnd::root, {"clock_nanosleep"});
  return made;
}

TEST(Text, IsTheDefaultFormat) { EXPECT_EQ(all_formats()[0].name, "text"); }

TEST(Text, RanksRunningStacksThenGroupsWaitingThreads) {
  MadeProfile made = busy_server(36);
  made.profile.stats.stops = 80;
  made.profile.stats.median_stop = std::chrono::microseconds(96);
  made.profile.stats.longest_stop = std::chrono::microseconds(240);
  EXPECT_EQ(
      text_of(made),
      R"(Unclear: it uses 80% of a CPU, mostly in hash_key (hash.h:17), with no input or output to tell whether that gets anywhere; a longer recording shows whether it moves on.

app  pid 100  37 threads  1.0 s at 100 Hz

Running: 80 samples
 75.0%  ███████████████       60  indexer (100)
        hash_key  hash.h:17  (inlined)
        probe     table.cc:141
        rebuild   index.cc:88
        work      pool.cc:52
        start     app
 25.0%  █████                 20  indexer (100)
        probe  table.cc:139-140
        … 3 frames as above

Waiting: 37 threads
 36 threads  worker-{0..35} (101-136)  on a condition variable  in next_job (pool.cc:31)
 1 thread  indexer (100)  on a timer, 20% of the time
        rest   app
        work   pool.cc:50
        start  app

All stacks complete. A stop took 96 µs (median), 240 µs at most; sleeping threads were not stopped.
)");
}

TEST(Text, HotStackIsOnTheFirstScreenBesideAThousandIdleThreads) {
  const std::string text = text_of(busy_server(1000), {}, {.columns = 80});
  EXPECT_LT(std::count(text.begin(), text.begin() + text.find("hash_key"), '\n'), 10);
  EXPECT_THAT(text, HasSubstr("1000 threads  worker-{0..999}"));
}

TEST(Text, RecursionsOfAnyDepthAreOneStack) {
  MadeProfile made;
  made.add("main" + repeated(";fib", 3000), 3).add("main;fib;fib", 1);
  EXPECT_THAT(text_of(made),
              ContainsRegex("100.0%[^\n]*\n +fib +app +.recursive: 2 to 3000 deep.\n +main"));
}

TEST(Text, MutualRecursionShowsEachFunctionOnce) {
  MadeProfile made;
  made.add("main" + repeated(";expr;term;factor;expr;term;term;factor", 100) + ";lex", 1);
  EXPECT_THAT(text_of(made), HasSubstr(R"(
        lex     app
        factor  app
        term    app
        expr    app
        … the 3 functions above are recursive: 700 frames deep
        main    app
)"));
}

TEST(Text, AFunctionThatMerelyAppearsTwiceIsNoRecursion) {
  EXPECT_THAT(text_of(MadeProfile().add("main;call;a;b;call;c", 1)), Not(HasSubstr("recursive")));
  EXPECT_THAT(text_of(MadeProfile().add("main;[libz.so];[libz.so];[libz.so]", 1)),
              Not(HasSubstr("recursive")));
  EXPECT_THAT(text_of(MadeProfile().add("main;mmap;+mmap", 1)), Not(HasSubstr("recursive")));
}

TEST(Text, LongNamesLoseTemplateArgumentsThenScopesThenTheirMiddle) {
  const std::string name = "db::Table<std::pair<int, std::vector<long>>>::operator<<";
  EXPECT_EQ(shorten_name(name, 80), name);
  EXPECT_EQ(shorten_name(name, 40), "db::Table<std::pair<…>>::operator<<");
  EXPECT_EQ(shorten_name(name, 24), "db::Table<…>::operator<<");
  EXPECT_EQ(shorten_name(name, 14), "…::operator<<");
  EXPECT_EQ(shorten_name("abcdefghijklmnop", 7), "abc…nop");
}

TEST(Text, NoLineIsWiderThanTheTerminal) {
  MadeProfile made = busy_server(3);
  made.thread(200, "日本語のスレッド")
      .add("main;" + repeated("ns::Long<a<b>>::", 30) + "f@x.cc:1", 100);
  for (const size_t columns : {1, 7, 20, 40, 80}) {
    const std::string text = text_of(made, {.reverse = columns == 40}, {.columns = columns});
    for (std::string_view rest = text; !rest.empty();) {
      EXPECT_LE(display_width(take_until(rest, '\n')), columns);
    }
  }
  EXPECT_THAT(text_of(made), HasSubstr(repeated("ns::Long<a<b>>::", 30)));
}

TEST(Text, ColourComesOnlyFromHotstack) {
  MadeProfile made;
  made.thread(100, "a\x1b[2J\nb").add("main;\x1b]0;x\x07\xff", 100);
  made.profile.processes[0].name = "\x1b[H";
  EXPECT_THAT(text_of(made), Not(HasSubstr("\x1b")));
  const std::string coloured = text_of(made, {}, {.columns = 80, .colour = true});
  EXPECT_THAT(coloured, HasSubstr("\x1b[1mRunning:\x1b[0m"));
  EXPECT_THAT(coloured, Not(ContainsRegex("\x1b(\\[2J|\\[H|\\])")));
}

TEST(Text, CutAndMissingStacksGiveTheirReason) {
  MadeProfile made;
  made.add("a;b", 3, kAsleep, StackEnd::no_unwind_info)
      .add("", 2, ThreadState::running, StackEnd::not_stopped)
      .add("main", 5);
  const std::string text = text_of(made);
  EXPECT_THAT(text, HasSubstr("[cut: no unwind information]"));
  EXPECT_THAT(text, HasSubstr("[no stack: the running thread was not stopped]"));
  EXPECT_THAT(text, HasSubstr("5 of 10 stacks cut or missing"));
}

TEST(Text, GuessedFramesAreMarked) {
  MadeProfile made;
  made.add("main", 1);
  const FrameId frame = made.profile.frames.intern({.function = "scanned", .guessed = true});
  made.profile.threads[0].runs[0].stack = made.profile.stacks.intern({&frame, 1}, StackEnd::root);
  EXPECT_THAT(text_of(made), HasSubstr("scanned  (guessed)"));
}

TEST(Text, ShowsHostAndContainerIds) {
  MadeProfile made;
  made.thread(107, "io").add("main", 1);
  made.profile.threads[0].inner_tid = 8;
  made.profile.processes[0].inner_pid = 1;
  made.profile.processes[0].container = repeated("3f9c2a1b", 8);
  EXPECT_THAT(text_of(made), HasSubstr("app  pid 100 (1 in container 3f9c2a1b3f9c)  1 thread"));
  EXPECT_THAT(text_of(made), HasSubstr("io (107; 8 in the container)"));
  made.profile.processes[0].container.clear();
  EXPECT_THAT(text_of(made), HasSubstr("io (107; 8 in the pid namespace)"));
}

TEST(Text, OnlyHeldThreadsShowKernelFramesUnasked) {
  MadeProfile made;
  made.thread(100, "idle").add("main;poll;!do_poll", 9, kAsleep);
  made.thread(101, "held")
      .add("main;close;!filp_close;!fuse_flush", 1, ThreadState::uninterruptible, StackEnd::root,
           {"close", {7}, "request_wait_answer"});
  const std::string text = text_of(made);
  EXPECT_THAT(text, HasSubstr("uninterruptible (D state) in close, wchan request_wait_answer"));
  EXPECT_THAT(text, ContainsRegex("fuse_flush +.kernel.\n +filp_close +.kernel.\n +close"));
  EXPECT_THAT(text, Not(HasSubstr("do_poll")));
  EXPECT_THAT(text_of(made, {.kernel = true}), HasSubstr("do_poll"));
}

TEST(Text, ClosingLineTellsOfMissedTicksAndALoweredRate) {
  MadeProfile made;
  made.add("main", 30);
  made.profile.stats.missed_ticks = 10;
  made.profile.stats.spared_ticks = 60;
  EXPECT_THAT(text_of(made),
              HasSubstr("lowered to 40 Hz to spare the target. 10 of 100 ticks missed."));
  made.profile.stats.spared_ticks = 1;
  EXPECT_THAT(text_of(made), HasSubstr("1 tick left out to spare the target."));
}

TEST(Text, DumpGroupsEqualStacksAndShowsThemAll) {
  MadeProfile made;
  made.thread(100, "a1").add("main;spin", 1).thread(101, "a2").add("main;spin", 1);
  for (int i = 0; i < 30; ++i) made.thread(200 + i, "w").add("f" + std::to_string(i), 1, kAsleep);
  made.profile.stats.rate = 0;
  const std::string text = text_of(made);
  EXPECT_THAT(text, StartsWith("app  pid 100  32 threads  one snapshot\n\nRunning: 2 threads\n"
                               " 2 threads  a{1..2} (100-101)\n"));
  EXPECT_THAT(text, HasSubstr("f29"));
}

TEST(Text, ManyProcessesAreNamedAndShareStacks) {
  MadeProfile made;
  made.add("main;read", 5, kAsleep);
  made.profile.processes.push_back({.pid = 200, .name = "db", .exited = true});
  made.thread(201, "io").add("main;read", 5, kAsleep);
  EXPECT_THAT(text_of(made), HasSubstr("2 processes  2 threads  50 ms at 100 Hz\n  app  pid 100\n"
                                       "  db  pid 200, exited\n"));
  EXPECT_THAT(text_of(made), HasSubstr("2 threads  app, io (100,201; pid 100,200)"));
}

TEST(Text, FoldedInputClaimsNoStateThreadsOrCost) {
  MadeProfile made;
  made.thread(0, "").add("main;f", 4, ThreadState::unknown);
  made.profile.processes[0] = {.name = "perf.folded"};
  made.profile.stats = {};
  EXPECT_EQ(text_of(made),
            "perf.folded  4 samples\n\nStacks: 4 samples\n"
            "100.0%  ████████████████████  4\n        f     app\n        main  app\n");
  EXPECT_THAT(text_of(made, {.state = StateFilter::running}), HasSubstr("does not tell running"));
}

TEST(Text, FollowsTheView) {
  const MadeProfile made = busy_server(2);
  EXPECT_THAT(text_of(made, {.state = StateFilter::running}), Not(HasSubstr("Waiting")));
  EXPECT_THAT(text_of(made, {.state = StateFilter::waiting}), Not(HasSubstr("Running")));
  EXPECT_THAT(text_of(made, {.inlined = false}), HasSubstr("probe    table.cc:139-141"));
  EXPECT_THAT(text_of(made, {.lines = true}), HasSubstr("table.cc:140\n"));
  EXPECT_THAT(text_of(made, {.by_thread = true}), HasSubstr("1 thread  worker-1 (102)"));
  EXPECT_THAT(text_of(made, {.top = 1}), HasSubstr("… 1 more stack with 25.0%"));
  EXPECT_THAT(text_of(made, {.include = {Pattern("absent")}}), HasSubstr("filters keep none"));
}

TEST(Text, ReverseMergesFromTheLeafUp) {
  MadeProfile made;
  made.add("main;a;alloc;malloc", 3).add("main;b;alloc;malloc", 1);
  EXPECT_THAT(text_of(made, {.reverse = true}), HasSubstr(R"(4  app (100)
        malloc  app
        alloc   app
        75.0% from
          a     app
          main  app
        25.0% from
          b     app
)"));
}

TEST(Text, TimeSpreadOverManyStacksIsAlsoRankedByFunction) {
  MadeProfile made;
  for (int i = 0; i < 30; ++i) made.add("main;f" + std::to_string(i) + ";memcpy", 1);
  EXPECT_THAT(text_of(made), HasSubstr("100.0%  100.0%  memcpy"));
}

}  // namespace
}  // namespace hotstack::test
