#include <fmt/format.h>
#include <gmock/gmock.h>

#include "formats/read/backtrace_frame.h"
#include "os/parse.h"
#include "reading.h"

namespace hotstack::test {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

std::string each_line(std::string_view text,
                      const std::function<std::string(std::string)>& change) {
  std::string changed;
  while (!text.empty()) changed += change(std::string(take_until(text, '\n'))) + "\n";
  return changed;
}

// As a terminal breaks lines, or with `at_spaces` as a mail program does.
std::string wrapped_at(const std::string& text, size_t width, bool at_spaces) {
  return each_line(text, [&](std::string line) {
    std::string lines;
    while (line.size() > width) {
      const size_t end = at_spaces ? line.rfind(' ', width) : width;
      if (end == std::string::npos) break;
      lines += line.substr(0, end) + "\n";
      line.erase(0, at_spaces ? end + 1 : end);
    }
    return lines + line;
  });
}

std::string as_utf16(const std::string& ascii, bool big_endian) {
  std::string wide;
  for (const char c : ascii) wide += big_endian ? std::string{'\0', c} : std::string{c, '\0'};
  return wide;
}

TEST(GdbText, GivesThreadsFramesAndLines) {
  EXPECT_EQ(
      stacks_in(sample_file("gdb.txt")),
      "pool \"x\" (502);start_thread;[libstdc++.so.6];run (pool.cc:16);<signal handler called>;"
      "lock_wait (lowlevellock.c:49);futex_wait (futex-internal.h:146) 1\n"
      "server (501);main (job.cc:17);twice<int> (job.cc:11);"
      "std::function<void ()>::operator() (std_function.h:591);"
      "(anonymous namespace)::Job::operator() (job.cc:9);__libc_pause (pause.c:29) 1\n");
  const Profile profile = read_bytes(sample_file("gdb.txt"));
  EXPECT_THAT(profile.processes, ElementsAre(Process{.pid = 501, .name = "server"}));
  EXPECT_THAT(profile.warnings, IsEmpty());
}

TEST(GdbText, FrameBeforeOneWithoutAddressIsInlined) {
  EXPECT_EQ(stacks_in(sample_file("gdb.txt"), {.inlined = false}),
            "main;twice<int>;(anonymous namespace)::Job::operator();__libc_pause 1\n"
            "start_thread;[libstdc++.so.6];run;<signal handler called>;lock_wait 1\n");
}

TEST(GdbText, PagingPromptsLocalsAndColoursAreSkipped) {
  EXPECT_EQ(
      stacks_in("#0  \x1b[34m0x00000000004005d0\x1b[m in \x1b[33mspin\x1b[m (n=1,\n"
                "--Type <RET> for more, q to quit, c to continue without paging--c\n"
                "    m=2) at a.c:3\n        text = \") at b.c:9\"\n"
                "---Type <return> to continue, or q <return> to quit---\n"
                "#1  0x00000000004005e0 in main () from /bin/a\nNo symbol table info available.\n",
                {.lines = true}),
      "main;spin (a.c:3) 1\n");
}

TEST(GdbText, StackThatGdbGaveUpOnIsMarked) {
  EXPECT_EQ(stacks_in("Thread 1 (process 7):\n#0  0x0000000000400000 in f ()\n"
                      "Backtrace stopped: previous frame inner to this frame (corrupt stack?)\n"),
            "thread (7);[truncated];f 1\n");
}

TEST(GdbText, CutOffFrameIsWarnedOfWithItsLine) {
  const std::string text = sample_file("gdb.txt");
  const Profile profile = read_bytes(text.substr(0, text.find("(x=x@entry") + 4));
  EXPECT_THAT(profile.warnings, ElementsAre("in, line 17: frame #3 is cut off or damaged"));
  EXPECT_THAT(written_as("folded", profile), HasSubstr("[truncated];std::function"));
}

TEST(GdbText, SnippedFramesLeaveAMark) {
  const Profile profile =
      read_bytes("#0  f () at a.c:1\n[snip]\n#7  0x00000000004005e0 in main ()\n");
  EXPECT_EQ(written_as("folded", profile), "main;[missing];f 1\n");
  EXPECT_THAT(profile.warnings, ElementsAre("in, line 3: frames are missing before #7"));
}

TEST(GdbText, OneSessionWithManyDumpsIsOneProcess) {
  const std::string text = sample_file("gdb.txt");
  const Profile profile = read_bytes(text.substr(0, text.find("[Inferior")) + text);
  EXPECT_EQ(profile.processes.size(), 1);
  EXPECT_EQ(profile.threads.size(), 2);
  EXPECT_EQ(profile.samples(), 4);
}

TEST(GdbText, NoticesOfThreadsWithDecimalIdsAreNoStacks) {
  EXPECT_EQ(stacks_in("[New Thread 1082132800 (LWP 8)]\n[New Thread 1090525504 (LWP 9)]\n"
                      "  2 Thread 1082132800 (LWP 8)  0x0000000000400010 in f ()\n"
                      "Thread 2 (Thread 1082132800 (LWP 8)):\n#0  0x0000000000400010 in f ()\n"),
            "thread (8);[truncated];f 1\n");
}

TEST(GdbText, PlainBacktraceIsOfTheThreadThatGdbNamedLast) {
  const auto trace = [](const std::string& leaf) {
    return "#0  " + leaf + " ()\n(gdb) bt\n#0  " + leaf + " ()\n#1  0x0000000000400020 in run ()\n";
  };
  EXPECT_EQ(stacks_in("[Current thread is 1 (LWP 7)]\n" + trace("a") +
                      "  2    Thread 0x7f10 (LWP 8) \"pool\" b (s=\"x\") at b.c:1\n"
                      "[Switching to thread 2 (Thread 0x7f10 (LWP 8))]\n" +
                      trace("b") + "[Switching to Thread 1090525504 (LWP 9)]\n" + trace("c") +
                      "[Switching to thread 4 (process 10)]" + trace("d") +
                      "[Inferior 1 (process 7) detached]\n"),
            "pool (8);run;b 1\nthread (10);run;d 1\nthread (7);run;a 1\nthread (9);run;c 1\n");
}

TEST(GdbText, DifferentStacksInOneAnswerAreOfNoKnownThread) {
  const std::string a = "#0  a ()\n#1  run ()\n";
  const std::string b = "#0  b ()\n#1  run ()\n";
  const std::string end = "[Inferior 1 (process 7) detached]\n";
  const std::string current = "[Current thread is 2 (LWP 8)]\n";
  EXPECT_EQ(stacks_in(a + a + b + end), "thread;run;a 2\nthread;run;b 1\n");
  EXPECT_EQ(stacks_in(current + a + b), "thread;run;a 1\nthread;run;b 1\n");
  EXPECT_EQ(stacks_in(current + "#0  a ()\n#0  b ()\n"),
            "thread;[truncated];a 1\nthread;[truncated];b 1\n");
  EXPECT_EQ(stacks_in(a + end), "thread (7);run;a 1\n");
  EXPECT_EQ(stacks_in(current + a + "(gdb) bt\n" + b), "thread (8);run;a 1\nthread (8);run;b 1\n");
}

TEST(GdbText, BacktraceOfOneFrameCountsOnce) {
  const std::string other = "[Switching to thread 2 (LWP 8)]\n#0  b ()\n";
  const std::string once = "thread (8);[truncated];b 1\n";
  EXPECT_EQ(stacks_in(other + "#0  b ()\n"), once);
  EXPECT_EQ(stacks_in("Thread 2 (LWP 8):\n#0  b ()\n"), once);
  EXPECT_EQ(stacks_in(other + "(gdb) bt 1\n#0  b ()\n(More stack frames follow...)\n"), once);
  EXPECT_EQ(
      stacks_in("[Current thread is 1 (LWP 7)]\n#0  a ()\n#1  main ()\n" + other + "#0  b ()\n"),
      "thread (7);main;a 1\n" + once);
  EXPECT_EQ(stacks_in("#0  a () at a.c:3\n3\t  abort();\n#0  a () at a.c:3\n", {}),
            "[truncated];a 1\n");
  EXPECT_EQ(stacks_in("Thread 1 (LWP 7):\n#0  a ()\n#1  main ()\n#0  a ()\n", {}), "main;a 1\n");
}

TEST(GdbText, MovingAmongFramesGivesNoStack) {
  EXPECT_EQ(
      stacks_in("#0  f ()\n(gdb) up\n#1  g ()\n(gdb) bt\n#0  f ()\n#1  g ()\n#2  main ()\n", {}),
      "main;g;f 1\n");
}

TEST(GdbText, FramesNeedNoArguments) {
  EXPECT_EQ(stacks_in(sample_file("pt-pmp.txt")),
            "thread (501);_start;[libstdc++.so.6];Server::each<void (*)(int), long> (server.cc:40);"
            "poll (poll.c:29) 1\n");
  EXPECT_EQ(stacks_in("#0 0x4f10 in f(int) /src/a.c:3:5\n#1 0x4f20 in main (/bin/a+0x20)\n"),
            "thread;main;f (a.c:3) 1\n");
  EXPECT_EQ(stacks_in("#0 0x4f10 in f(int)\n#1 0x4f20 in main\n", {}), "main;f 1\n");
  EXPECT_EQ(stacks_in("#0  0x4f10 in f ()\n#1  0x4f20 in ma", {}), "[truncated];f 1\n");
}

TEST(GdbText, QuotedFrameKeepsItsPlaceAfterAPromptOrALoneNumber) {
  EXPECT_EQ(stacks_in("> (gdb) #0  f (n=1)\n>     at a.c:3\n> #1\n> a::long_name () at a.c:9\n"),
            "thread;a::long_name (a.c:9);f (a.c:3) 1\n");
}

TEST(EuStackText, PtPmpsSamplesKeepTheirLinesAndNotItsTimes) {
  EXPECT_EQ(stacks_in("TID 7:\n#0  0x0000000000000010 f(int) - /bin/a   ../a.c:29:10\n"
                      "#1  0x0000000000000020 - /lib/libc.so.6\n"
                      "#2  0x0000000000000030 _start - /bin/a\n"
                      "TS 562988615.1705596331 2024-01-18 19:45:31\n"),
            "thread (7);_start;[libc.so.6];f (a.c:29) 1\n");
}

TEST(EuStackText, GivesBareNames) {
  EXPECT_EQ(stacks_in(sample_file("eu-stack.txt")),
            "thread (501);__libc_start_main;twice<int>;"
            "std::_Function_handler<void (), inner()::{lambda()#1}>::_M_invoke;"
            "(anonymous namespace)::Job::operator();pause 1\n"
            "thread (502);start_thread;[unknown];pthread_cond_wait 1\n");
}

TEST(EuStackText, RecursionIsNotTakenForInlining) {
  EXPECT_EQ(
      stacks_in("TID 1:\n#0  0x0000000000000010 - 1 step - /a\n    [ab]@0x0+0x10\n    a.c:3:1\n"
                "#1  0x0000000000000010 - 1 walk - /a\n#2  0x0000000000000010 - 1 step - /a\n"
                "#3  0x0000000000000010 - 1 walk - /a\n    a.c:8\n",
                {.inlined = false, .lines = true}),
      "walk (a.c:8);walk 1\n");
}

TEST(EuStackText, ErrorMarksTheThreadThatItNames) {
  EXPECT_EQ(
      stacks_in("PID 1 - process\neu-stack: dwfl_thread_getframes tid 2 at 0x1 in a: no DWARF\n"
                "TID 1:\n#0  0x0000000000000010 f\n#1  0x0000000000000030 main\n"
                "TID 2:\n#0  0x0000000000000020 g\n#1  0x0000000000000040 h\n"),
      "thread (1);main;f 1\nthread (2);[truncated];h;g 1\n");
}

TEST(PstackText, DumpsWithoutHeadingsAreCounted) {
  const std::string dump =
      "#0  0x00007f0000000010 in poll () from /lib64/libc.so.6\n"
      "#1  0x0000000000400020 in main ()\n";
  EXPECT_EQ(stacks_in(dump + dump + "\n" + dump, {}), "main;poll 3\n");
}

TEST(PstackText, OtherDialectsAreRead) {
  const std::string first =
      "\n77: ./a\n0x0804a0c1: poll + 0x11 (1, 2)\n0x0804a0d1: main + 0x2 (0)\n";
  EXPECT_EQ(stacks_in(first + first, {}), "main;poll 2\n");
  EXPECT_EQ(stacks_in("Stack trace of thread 9:\n#0  0x00007f0000000010 raise (libc.so.6 + 0x3c)\n"
                      "#1  0x0000000000400020 n/a (app + 0x20)\n"),
            "thread (9);[app];raise 1\n");
}

TEST(BareName, DropsReturnTypeParametersAndVersion) {
  const std::vector<std::pair<const char*, const char*>> cases = {
      {"a::b(int) const &", "a::b"},
      {"std::vector<int, A> make<B, 2>(C (*)(int)) [clone .cold]", "make<B, 2>"},
      {"operator new(unsigned long)", "operator new"},
      {"bool operator< <int>(A, A)", "operator< <int>"},
      {"A::operator unsigned long() const", "A::operator unsigned long"},
      {"A::operator->() const", "A::operator->"},
      {"A::operator()", "A::operator()"},
      {"f(int) const::{lambda()#1}::operator()() const", "f(int) const::{lambda()#1}::operator()"},
      {"main.(*Server).run", "main.(*Server).run"},
      {"memcpy@plt", "memcpy@plt"},
      {"memcpy@GLIBC_2.2.5", "memcpy"},
  };
  for (const auto& [symbol, bare] : cases) EXPECT_EQ(bare_function_name(symbol), bare);
}

class AnyText : public testing::TestWithParam<const char*> {
 protected:
  const std::string text = sample_file(GetParam());
};
INSTANTIATE_TEST_SUITE_P(, AnyText,
                         testing::Values("gdb.txt", "eu-stack.txt", "pt-pmp.txt", "perf.txt",
                                         "jstack.txt", "py-spy.txt", "go.txt", "stacks.folded"));

TEST_P(AnyText, ReadsTheSameInEveryEncoding) {
  const std::string crlf = replace_all(text, "\n", "\r\n");
  for (const std::string& form :
       {crlf, replace_all(text, "\n", "\r"), replace_all(text, "\n", "\r\r\n"),
        "\xef\xbb\xbf" + crlf, "\xff\xfe" + as_utf16(crlf, false),
        "\xfe\xff" + as_utf16(text, true), gzipped(text), text.substr(0, text.size() - 1),
        replace_all(text, "\n", "  \n\n")}) {
    EXPECT_EQ(stacks_in(form), stacks_in(text)) << form;
  }
}

TEST_P(AnyText, ChatterAroundItIsLeftOut) {
  EXPECT_EQ(stacks_in("Hi,\nit hangs; see frame #3 of Thread 2 (the pool), as in ticket 4711\n"
                      "#1 on my list (really) is this\n{code}\n" +
                      text + "{code}\nfrom what I see, it began at 10:30\nSent from host 7\n"),
            stacks_in(text));
}

TEST_P(AnyText, FencesOnItsFirstAndLastLineAreLeftOut) {
  for (const std::string fence : {"{noformat}", "```"}) {
    EXPECT_EQ(
        stacks_in(fmt::format("{0}{1}{0}", fence, text.substr(0, text.find_last_not_of('\n') + 1))),
        stacks_in(text));
  }
}

TEST_P(AnyText, ReadsTheSameWithLineNumbers) {
  for (const std::string_view gap : {"\t", " │ ", " ", ":"}) {
    int number = 7;
    std::string form = each_line(text, [&](const std::string& line) {
      return fmt::format("{:6}{}{}", ++number, gap, line);
    });
    if (gap == "\t") form = fmt::format("It hangs here:\n{}Thanks\n", form);
    EXPECT_EQ(stacks_in(form), stacks_in(text)) << form;
  }
}

TEST_P(AnyText, ManyInOneFileAddUp) {
  EXPECT_EQ(read_bytes(text + "\xef\xbb\xbf" + text + text).samples(),
            3 * read_bytes(text).samples());
}

class BacktraceText : public AnyText {};
INSTANTIATE_TEST_SUITE_P(, BacktraceText,
                         testing::Values("gdb.txt", "eu-stack.txt", "pt-pmp.txt", "perf.txt",
                                         "jstack.txt", "py-spy.txt", "go.txt"));

TEST_P(BacktraceText, ReadsTheSameWrappedAtAnyWidth) {
  for (size_t width = 60; width <= 180; ++width) {
    EXPECT_EQ(stacks_in(wrapped_at(text, width, true)), stacks_in(text)) << width << " at spaces";
    EXPECT_EQ(stacks_in(wrapped_at(text, width, false)), stacks_in(text)) << width;
  }
}

TEST_P(BacktraceText, ReadsTheSameQuotedOrLogged) {
  const std::string mail = wrapped_at(text, 72, true);
  int second = 10;
  const auto logged = [&](const std::string& line) {
    return fmt::format("May  4 10:00:{} web sh[7]: {}", second++, line);
  };
  for (const std::string& form :
       {each_line(mail, [](const std::string& line) { return "> > " + line; }),
        each_line(mail, [](const std::string& line) { return "\t" + line; }),
        each_line(mail, logged), replace_all(text, "  ", "\xc2\xa0 "),
        replace_all(text, "  ", " ")}) {
    EXPECT_EQ(stacks_in(form), stacks_in(text)) << form;
  }
}

TEST(FoldedText, IsWrittenBackUnchanged) {
  EXPECT_EQ(stacks_in(sample_file("stacks.folded"), {}), sample_file("stacks.folded"));
}

TEST(FoldedText, TakesLargeCountsTabsAndComments) {
  EXPECT_EQ(stacks_in("# by perf\na;b\t30000000000\n{closure};c 0\na;b 2.0\n", {}),
            "a;b 30000000002\n");
  EXPECT_EQ(stacks_in("operator new 3\n", {}), "operator new 3\n");
}

TEST(FoldedText, Utf16KeepsCharactersOfTwoUnits) {
  EXPECT_EQ(
      stacks_in("\xff\xfe\x3d\xd8" + std::string("\x00\xde", 2) + as_utf16(" 1\n", false), {}),
      "😀 1\n");
}

TEST(FoldedText, Utf16NeedsItsMarkAndWholeCharacters) {
  EXPECT_THAT(refusal_of(as_utf16("a;b 1\n", false)),
              HasSubstr("UTF-16 needs its byte order mark"));
  EXPECT_THAT(refusal_of("\xff\xfe\x3d\xd8" + as_utf16("a 1\n", false)),
              HasSubstr("save it as UTF-8"));
}

TEST(FoldedText, Utf16IsReadBeyondItsFirstPiece) {
  std::string text;
  for (int i = 0; i < 30000; ++i) text += "a;b 1\n";
  EXPECT_EQ(stacks_in("\xfe\xff" + as_utf16(text, true), {}), "a;b 30000\n");
}

TEST(FoldedText, StrayLinesAreLeftOutAndNamedButNotQuoted) {
  const Profile profile = read_bytes("a;b 1\n$ run --token=x\na;b -4\na;c 2\na;b;c");
  EXPECT_EQ(written_as("folded", profile), "a;b 1\na;c 2\n");
  EXPECT_THAT(profile.warnings,
              ElementsAre("in, line 2: left out, as it is no stack", HasSubstr("line 3: left out"),
                          HasSubstr("line 5: left out, as it is cut off")));
  EXPECT_EQ(stacks_in("a 1\nevents were lost\nb 2\n", {}), "a 1\nb 2\n");
  EXPECT_EQ(stacks_in("a;b 1\nlost: 3\nwrote samples up to 9\noperator new 4\na;c 2\n", {}),
            "a;b 1\na;c 2\noperator new 4\n");
}

TEST(FoldedText, StrayLineThatEndsInANumberIsLeftOutWhereverItIs) {
  for (const std::string stray :
       {"$ hotstack -f folded 1234\n", "root@web3:~# hotstack -f folded -p 4121\n",
        "[me@web3 ~]$ ./profile.sh 4121\n", "$ cd /tmp;hotstack 1234\n",
        "hotstack -p $(pidof a) -d 5\n", "see ticket 4711\n", "bash-5.1$ ./prof.sh 1234\n",
        "/ # /hotstack 1234\n", "sh-5.1# cd /tmp;hotstack --include ns::f 1234\n",
        "Total samples 13\n", "Mon Jan  4 10:00:00 UTC 2027\n"}) {
    const std::string stacks = "main;load 4\nmain;parse 9\n";
    for (const auto& [at, line] : {std::pair{0, 1}, {12, 2}, {25, 3}}) {
      const Profile profile = read_bytes(std::string(stacks).insert(at, stray));
      EXPECT_EQ(written_as("folded", profile), stacks) << stray;
      EXPECT_THAT(profile.warnings,
                  ElementsAre(fmt::format("in, line {}: left out, as it is no stack", line)));
    }
  }
}

TEST(FoldedText, RootsThatCountUpAreNoLineNumbers) {
  for (const char* text :
       {"0-shard;f 3\n1-shard;f 2\n2-shard;f 1\n", "0:main;f 3\n1:main;f 2\n2:main;f 1\n"}) {
    EXPECT_EQ(stacks_in(text, {}), text);
  }
}

TEST(FoldedText, StacksOfOneFrameStay) {
  for (const std::string stack :
       {"operator new(unsigned long) 3\n", "[unknown] 5\n", "[no stack] 5\n", "GC Thread#0 2\n",
        "non-virtual thunk to A::f 1\n", "work (my old file.py:3) 1\n", "process reaper 2\n"}) {
    EXPECT_THAT(stacks_in("$ hotstack 1\n" + stack + "process reaper;wait 9\n", {}),
                HasSubstr(stack));
  }
}

TEST(FoldedText, FractionalCountIsWarnedOf) {
  EXPECT_THAT(read_bytes("a;b 1.6\n").warnings,
              ElementsAre("in, line 1: the count 1.6 is taken as 2"));
}

TEST(FoldedText, DamageIsRefusedWithItsLine) {
  EXPECT_THAT(refusal_of("a;b 1\na;" + std::string(70, 'b') + "\nb;c 2\n"),
              HasSubstr("line 2 seems wrapped"));
  EXPECT_THAT(refusal_of("a;b 1 2\na;c 3 4\n"), HasSubstr("two counts"));
  EXPECT_THAT(refusal_of("a;b 1\na;c 99999999999999999999\n"),
              HasSubstr("line 2: the counts add up"));
}

TEST(AnyFile, WithoutStacksIsRefusedWithWhatItIs) {
  EXPECT_EQ(refusal_of(" \n"), "cannot read in: it is empty");
  EXPECT_THAT(refusal_of("Dear all,\nsee you at 5\n"), HasSubstr("holds no stacks"));
  EXPECT_THAT(refusal_of(std::string("\177ELF\2\1\1\0", 8)), HasSubstr("a program or a core file"));
  EXPECT_THAT(refusal_of("note\n{\"format\":\"hotstack\"}"), HasSubstr("profile begins at line 2"));
  EXPECT_THAT(refusal_of("      3 poll,serve(a.c:3),main\n"), HasSubstr("--save-samples"));
  for (const char* format : {"html", "svg", "text", "pprof"}) {
    const std::string own = written_as(format, read_bytes(sample_file("version-1.json")));
    EXPECT_THAT(refusal_of(own), HasSubstr("cannot be read back")) << format;
  }
}

TEST(AnyFile, EndlessLinesAreRefused) {
  Input input("in", [] { return std::string(1 << 20, '\n'); });
  EXPECT_THAT([&] { read_profile(input); },
              testing::ThrowsMessage<Error>(HasSubstr("more than 20000000 lines")));
}

TEST(AnyFile, EndlessLineIsRefused) {
  Input input("in", [] { return std::string(1 << 20, 'x'); });
  EXPECT_THAT([&] { read_profile(input); },
              testing::ThrowsMessage<Error>(HasSubstr("line 1 is longer than 16 MiB")));
}

}  // namespace
}  // namespace hotstack::test
