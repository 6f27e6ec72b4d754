#include <gmock/gmock.h>

#include <map>
#include <set>
#include <sstream>

#include "e2e_runtimes/recorded.h"
#include "support/compiled.h"
#include "support/require.h"

namespace hotstack::test::ruby {
namespace {

using testing::ContainsRegex;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::Not;
using ByThread = std::map<std::string, std::string>;

const std::string kDebian = "/usr/bin/ruby3.1";
constexpr FrameKind kRubyKind = frame_kind("ruby");

std::string program_of(const std::string& version) {
  return version == "Debian" ? find_program("ruby3.1") : runtime_program("ruby-" + version, "ruby");
}

// A script of tests/programs/ruby, once it has said "ready".
struct Running {
  Running(const Arguments& ruby, const std::string& script, const std::string& way)
      : child(ruby + Arguments{"--disable-gems", program_source("ruby/" + script), way}) {
    for (std::string line; (line = child.read_line()) != "ready";) said.push_back(line);
    await_settled(child.pid());
  }

  Child child;
  std::vector<std::string> said;
};

std::string at(const std::string& script, const std::string& mark) {
  return script + ":" + std::to_string(marked_line("ruby/" + script, mark));
}

// As Ruby's backtraces have them: without blocks and classes, and with the caller's place for a
// method that is Ruby's own.
std::string as_backtrace(const SeenStack& stack) {
  std::string text;
  std::string place = ":0";
  for (const Frame& frame : stack.frames) {
    if (frame.kind != kRubyKind) continue;
    if (!frame.file.empty() && !frame.file.starts_with("<internal:")) {
      place = frame.file + ":" + std::to_string(frame.line);
    }
    text.append(frame.function.substr(frame.function.find_last_of(" #.") + 1));
    text.append(" ").append(place).append(";");
  }
  return text;
}

// The same of what the script has printed.
std::string own_backtrace(const std::string& printed) {
  std::string text;
  std::string place;
  std::istringstream frames(printed);
  for (std::string frame; std::getline(frames, frame, ';');) {
    const size_t space = frame.find(' ');
    if (frame.find("<internal:") == frame.npos) place = frame.substr(space);
    text.append(frame.substr(0, space)).append(place).append(";");
  }
  return text;
}

ByThread waits_in(const Profile& profile) {
  std::map<uint64_t, std::string> names;
  for (const Thread& thread : profile.threads) names[thread.tid] = thread.name;
  const Process& process = profile.processes.at(0);
  names[process.pid] = "main";
  ByThread waits;
  for (const ThreadWait& thread : process.facts.roll.waits) {
    const RuntimeWait& wait = thread.wait;
    std::string text = wait.what.substr(0, wait.what.find(" (0x"));
    if (wait.kind == Awaited::timer) text = "sleep";
    if (wait.kind == Awaited::end) text = wait.timed ? "timed end" : "end";
    for (const uint64_t holder : wait.holders) text.append(" <- ").append(names[holder]);
    waits[names[thread.tid]] = text;
  }
  return waits;
}

// Every call of busy.rb's `spin` is from the line that makes it.
void expect_true_calls(const Child& ruby, const Arguments& options) {
  const auto call = [](const std::string& mark, const std::string& callee) {
    return std::to_string(marked_line("ruby/busy.rb", mark)) + ">" + callee;
  };
  const std::set<std::string> possible{call("main", "spin"), call("spin", "round"),
                                       call("round", "round"), call("round", "triple"),
                                       call("round again", "halve")};
  record_until(ruby, 100, options, [&](const Recorded& recorded) {
    bool reached = false;
    for (const SeenStack& stack : recorded.stacks) {
      const Frame* caller = nullptr;
      for (const Frame& frame : stack.frames) {
        if (frame.kind != kRubyKind || !frame.file.ends_with("busy.rb")) continue;
        const std::string name = frame.function.substr(frame.function.find_last_of(" #") + 1);
        if (caller != nullptr) {
          EXPECT_THAT(possible, testing::Contains(std::to_string(caller->line) + ">" + name))
              << stack.path();
        }
        reached = reached || (name == "round" && stack.end == StackEnd::root);
        caller = &frame;
      }
    }
    return reached;
  });
}

class EachRuby : public testing::TestWithParam<std::string> {
 protected:
  void SetUp() override { REQUIRE_MORE(!program().empty(), "Ruby " + GetParam()); }
  static std::string program() { return program_of(GetParam()); }
};

TEST_P(EachRuby, StacksAreThoseOfItsOwnBacktraces) {
  const Running ruby({program()}, "parked.rb", "frames");
  const Recorded dump({"dump", ruby.child.id()});
  ByThread seen;
  for (const SeenStack& stack : dump.stacks) seen[stack.thread] = as_backtrace(stack);
  ASSERT_EQ(ruby.said.size(), 5);
  for (const std::string& line : ruby.said) {
    const size_t tab = line.find('\t');
    EXPECT_EQ(seen[line.substr(0, tab)], own_backtrace(line.substr(tab + 1)));
  }
  EXPECT_EQ(dump.complete_samples(), dump.samples());
  EXPECT_THAT(dump.warnings(), IsEmpty());
}

TEST_P(EachRuby, EachThreadHasItsWaitAndItsHolder) {
  const Running ruby({program()}, "parked.rb", "waits");
  const ByThread expected{{"main", "sleep"},
                          {"holder", "sleep"},
                          {"resumer", "sleep"},
                          {"locker", "a Mutex <- holder"},
                          {"enterer", "a Monitor <- holder"},
                          {"second locker", "a Mutex <- resumer"},
                          {"joiner", "end <- holder"},
                          {"patient joiner", "timed end <- holder"},
                          {"consumer", "to take from a Queue"},
                          {"producer", "to put into a full Queue"},
                          {"listener", "on a ConditionVariable"}};
  EXPECT_EQ(waits_in(Recorded({"dump", ruby.child.id()}).profile), expected);
}

// Those of scripts/runtimes/extra count where they are installed.
std::vector<std::string> versions() {
  std::vector<std::string> all{"Debian", "3.3", "4.0"};
  for (const char* extra : {"3.1", "3.2", "3.4", "3.3.3", "3.4.1", "4.0.2"}) {
    if (!program_of(extra).empty()) all.emplace_back(extra);
  }
  return all;
}

INSTANTIATE_TEST_SUITE_P(Ruby, EachRuby, testing::ValuesIn(versions()), [](const auto& test) {
  std::string name = test.param;
  std::ranges::replace(name, '.', '_');
  return name;
});

TEST(Ruby, ARunningThreadHasOnlyTrueCallsWithOrWithoutAStop) {
  REQUIRE_PROGRAM("ruby3.1");
  const Running ruby({kDebian}, "busy.rb", "spin");
  expect_true_calls(ruby.child, {});
  expect_true_calls(ruby.child, {"--no-stop"});
}

TEST(Ruby, CompiledCodeIsUnwound) {
  REQUIRE_RUNTIME("ruby-4.0", "ruby");
  const Running ruby({program_of("4.0"), "--yjit"}, "busy.rb", "spin");
  expect_true_calls(ruby.child, {});
}

TEST(Ruby, ADeadlockIsNamedWithItsLines) {
  REQUIRE_PROGRAM("ruby3.1");
  const Running ruby({kDebian}, "parked.rb", "deadlock");
  const std::string report = run_hotstack({"dump", ruby.child.id()}).out;
  EXPECT_THAT(report, ContainsRegex("^Deadlock"));
  EXPECT_THAT(report.substr(0, report.find("\n\n")), HasSubstr(at("parked.rb", "transfer")));
}

TEST(Ruby, AQueueThatStaysFullBlocks) {
  REQUIRE_PROGRAM("ruby3.1");
  Child ruby({kDebian, "--disable-gems", "-e",
              "Thread.new { sleep 99 }; jobs = SizedQueue.new(1); jobs << 1; puts :ready; "
              "$stdout.flush; jobs << 2"});
  ruby.await();
  EXPECT_THAT(run_hotstack({ruby.id(), "-d", "2"}).out,
              ContainsRegex("^Blocked: [^\n]* to put into a full Queue"));
}

TEST(Ruby, AWaitForAChildIsNoDeadlock) {
  REQUIRE_PROGRAM("ruby3.1");
  Child ruby({kDebian, "--disable-gems", "-e",
              "3.times.map { Thread.new { system('echo ready; exec cat') } }.each(&:join)"});
  for (int i = 0; i < 3; ++i) ruby.await();
  EXPECT_THAT(run_hotstack({"dump", ruby.id()}).out,
              testing::AllOf(ContainsRegex("^Unclear"), HasSubstr("for a child process")));
}

TEST(Ruby, ALoopThatSharesTheGvlSpins) {
  REQUIRE_PROGRAM("ruby3.1");
  Child ruby({kDebian, "--disable-gems", "-e",
              "def stuck; i = 0; i += 1 while true; end\n"
              "threads = 2.times.map { Thread.new { stuck } }\n"
              "puts 'ready'; $stdout.flush; threads.each(&:join)"});
  ruby.await("ready");
  EXPECT_THAT(run_hotstack({ruby.id(), "-d", "2"}).out,
              ContainsRegex("^[^\n]*(pins|never left) [^\n]*stuck"));
}

TEST(Ruby, ACallThatKeepsTheGvlHoldsUpTheOthers) {
  REQUIRE_PROGRAM("ruby3.1");
  const Running ruby({kDebian}, "busy.rb", "hog");
  const auto is_told = [&] {
    return waits_in(Recorded({"dump", ruby.child.id()}).profile)["main"] == "the GVL <- hog";
  };
  // The holder is asked to yield once its time is up.
  ASSERT_TRUE(eventually(is_told));
  const Recorded dump({"dump", ruby.child.id()});
  for (const SeenStack& stack : dump.stacks) {
    EXPECT_EQ(stack.note.activity == "Holding the GVL", stack.thread == "hog") << dump;
  }
}

TEST(Ruby, TheChildOfAForkHasItsFrames) {
  REQUIRE_PROGRAM("ruby3.1");
  const Running ruby({kDebian}, "parked.rb", "forked");
  const Recorded dump({"dump", ruby.said.at(0).substr(6)});
  EXPECT_THAT(as_backtrace(dump.stack_with("fork")), HasSubstr(at("parked.rb", "forked")));
}

TEST(Ruby, IsReadStrippedFromACoreFile) {
  REQUIRE_RUNTIME("ruby-4.0", "ruby");
  REQUIRE_PROGRAM("gcore");
  const TempDir folder;
  const std::string program = program_of("4.0");
  shell(folder, "strip -o libruby.so.4.0 $(dirname " + program + ")/../lib/libruby.so.4.0");
  const Running ruby({"env", "LD_PRELOAD=" + folder / "libruby.so.4.0", program}, "parked.rb",
                     "forked");
  const std::string child = ruby.said.at(0).substr(6);
  shell(folder, "echo 0x13 >/proc/" + child + "/coredump_filter; gcore -o core " + child);
  const Recorded dump({"dump", "--core", folder / ("core." + child)});
  EXPECT_THAT(dump.stack_with("IO#read").path(), Not(HasSubstr("vm_")));
  EXPECT_THAT(as_backtrace(dump.stack_with("IO#read")), HasSubstr(at("parked.rb", "forked")));
}

TEST(Ruby, IsReadInAContainer) {
  REQUIRE_ROOT();
  REQUIRE_RUNTIME("ruby-3.3", "ruby");
  Contained ruby(program_of("3.3"), {"--disable-gems", program_source("ruby/parked.rb"), "waits"});
  ruby.child().await();
  const Recorded dump({"dump", ruby.id()});
  EXPECT_EQ(waits_in(dump.profile)["locker"], "a Mutex <- holder");
  EXPECT_THAT(dump.stack_with("Thread::Mutex#lock").path(), HasSubstr("block in Object#waits;"));
}

TEST(Ruby, AnOlderVersionGivesNativeFramesAndOneWarning) {
  REQUIRE_RUNTIME("ruby-2.7", "ruby");
  Child ruby({program_of("2.7"), "--disable-gems", "-e", "puts :ready; $stdout.flush; sleep"});
  ruby.await();
  const Recorded dump({"dump", ruby.id()});
  EXPECT_THAT(dump.warnings(), testing::ElementsAre(ContainsRegex("Ruby 2.7.*native frames")));
  EXPECT_EQ(as_backtrace(dump.stacks.at(0)), "");
  EXPECT_THAT(run_hotstack({"doctor", ruby.id()}).out, ContainsRegex("Language frames: .*2.7"));
}

}  // namespace
}  // namespace hotstack::test::ruby
