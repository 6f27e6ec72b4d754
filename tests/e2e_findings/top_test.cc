#include <gmock/gmock.h>

#include <csignal>

#include "os/parse.h"
#include "os/proc/proc_dir.h"
#include "scene.h"
#include "support/require.h"
#include "support/temp_dir.h"

namespace hotstack::test {
namespace {

using testing::ContainsRegex;
using testing::HasSubstr;
using testing::Not;

// A shell in a tmux server of its own. It has no line editor, which would mend the terminal.
class Top : public testing::Test {
 protected:
  void SetUp() override {
    REQUIRE_PROGRAM("tmux");
    ASSERT_EQ(tmux({"new-session", "-d", "-x", "100", "-y", "24", "-c", folder.path(),
                    "exec env PS1='$ ' dash -i"})
                  .status,
              0);
  }
  void TearDown() override {
    if (!find_program("tmux").empty()) tmux({"kill-server"});
  }

  Outcome tmux(const Arguments& arguments) const {
    Arguments command = {"tmux", "-u", "-f", "/dev/null", "-S", folder / "socket"};
    command.insert(command.end(), arguments.begin(), arguments.end());
    return run(command);
  }
  void press(Arguments keys) const {
    keys.insert(keys.begin(), "send-keys");
    tmux(keys);
  }
  std::string screen() const { return tmux({"capture-pane", "-p"}).out; }
  std::string ask(const std::string& format) const {
    return std::string(trim(tmux({"display-message", "-p", format}).out));
  }
  testing::AssertionResult shows(const testing::Matcher<std::string>& matcher) const {
    std::string seen;
    if (eventually([&] { return matcher.Matches(seen = screen()); })) {
      return testing::AssertionSuccess();
    }
    return testing::AssertionFailure() << "the screen is:\n" << seen;
  }
  // With an empty environment, and so with no TERM and no terminfo.
  void start(const std::string& arguments) const {
    press({"stty -g > before; env -i " + kHotstack + " top " + arguments, "Enter"});
  }
  pid_t top_pid() const {
    const std::string shell = ask("#{pane_pid}");
    return parse_ids(read_file("/proc/" + shell + "/task/" + shell + "/children").value_or(""))
        .at(0);
  }
  void expect_terminal_restored() const {
    EXPECT_TRUE(
        eventually([&] { return ask("#{alternate_on} #{cursor_flag} #{wrap_flag}") == "0 1 1"; }));
    press({"stty -g | cmp - before && echo same $((6 * 7))", "Enter"});
    EXPECT_TRUE(shows(HasSubstr("same 42")));
  }

  TempDir folder;
};

using OnATerminal = Top;

TEST_F(OnATerminal, ADeadlockIsToldWhileTheSamplingGoesOnAndThenGivesWayToTheReport) {
  const Scene scene("deadlock", "plain");
  tmux({"resize-window", "-y", "100"});
  press({kHotstack + " -d 1000 " + scene.id(), "Enter"});
  EXPECT_TRUE(shows(ContainsRegex("Deadlock: .*accounts.*Sampling [0-9] threads")));
  press({"C-c"});
  EXPECT_TRUE(shows(ContainsRegex("Waiting:.*Deadlock: ")));
  EXPECT_THAT(screen(), Not(ContainsRegex("Deadlock: .*Deadlock: .* at 99 Hz")));
}

TEST_F(Top, ShowsFindingsFunctionsAndThreads) {
  const Scene busy("spin_over_calls");
  const Scene idle("idle_pool");
  start(busy.id() + " " + idle.id());
  EXPECT_TRUE(
      shows(ContainsRegex("pids [-,0-9]+  10 threads.*Spinning: .*▾Self +Total.* Function\n"
                          " *[0-9.]+% +[0-9.]+% +compute\n.*▾CPU .* troubled +running in .*"
                          "worker +waits in await_job .* on a condition")));
}

TEST_F(Top, SortsFiltersAndOpensAStack) {
  const Scene busy("spin_over_calls");
  start(busy.id());
  ASSERT_TRUE(shows(HasSubstr("compute")));
  press({"s"});
  EXPECT_TRUE(shows(ContainsRegex("▾Total[^\n]*\n +100.0% ")));
  press({"/", "PARS", "Enter"});
  EXPECT_TRUE(shows(ContainsRegex("Function\n[^\n]* parse\n\n")));
  press({"Enter"});
  EXPECT_TRUE(shows(ContainsRegex("Stacks through parse.* compute .* parse .* spin_over_calls ")));
  EXPECT_THAT(screen(), Not(HasSubstr(" plan ")));
  press({"Left", "Tab", "Enter"});
  EXPECT_TRUE(shows(ContainsRegex("Stacks of thread " + busy.id() + ".* plan ")));
  press({"Left", "Escape"});
  EXPECT_TRUE(shows(ContainsRegex("Function\n.* plan\n")));
}

TEST_F(Top, PauseHoldsTheScreenPastTheTargetsEndAndSaveWritesIt) {
  const Scene busy("spin_in_place");
  start(busy.id());
  ASSERT_TRUE(shows(HasSubstr("spin_in_place")));
  press({"p"});
  ASSERT_TRUE(shows(HasSubstr("Paused")));
  busy.signal(SIGKILL);
  press({"w", "C-u", "no/such.folded", "Enter"});
  EXPECT_TRUE(shows(HasSubstr("Not saved: ")));
  press({"w", "C-u", "held.folded", "Enter"});
  ASSERT_TRUE(shows(HasSubstr("Saved held.folded")));
  EXPECT_THAT(folder.read("held.folded"), HasSubstr(";main;spin_in_place "));
  press({"w", "C-u", "held.json.gz", "Enter"});
  ASSERT_TRUE(shows(HasSubstr("Saved held.json.gz")));
  EXPECT_THAT(run({"zcat", folder / "held.json.gz"}).out, HasSubstr("spin_in_place"));
  press({"w", "C-u", "held.folded", "Enter"});
  EXPECT_TRUE(shows(HasSubstr("Not saved: held.folded exists")));
  press({"p"});
  EXPECT_TRUE(shows(ContainsRegex("exited.*Running: .*spin_in_place")));
  expect_terminal_restored();
}

TEST_F(Top, ForgetsWhatLeftItsWindow) {
  const Scene busy("spin_in_place");
  start("--window 0.5 " + busy.id());
  ASSERT_TRUE(shows(ContainsRegex("% +[0-9.]+% +spin_in_place.*running")));
  busy.signal(SIGSTOP);
  press({"c"});
  EXPECT_TRUE(shows(ContainsRegex("Only running.*Stopped: .*Function\n\n")));
}

TEST_F(Top, SurvivesResizing) {
  const Scene busy("spin_over_calls");
  start(busy.id());
  ASSERT_TRUE(shows(HasSubstr("compute")));
  for (const auto& [columns, rows] : {std::pair{"1", "1"}, {"200", "2"}, {"9", "5"}}) {
    tmux({"resize-window", "-x", columns, "-y", rows});
    press({"Enter", "End", "f", "Left", "NPage"});
  }
  ASSERT_TRUE(shows(ContainsRegex("\nq quit[^\n]*\n$")));
  tmux({"resize-window", "-x", "120", "-y", "40"});
  press({"Home"});
  EXPECT_TRUE(shows(ContainsRegex("^troubled .* compute\n.*\nq quit[^\n]* w save\n$")));
}

TEST_F(Top, RestoresTheTerminalHoweverItIsQuit) {
  const Scene idle("idle_pool");
  const auto quit_by = [&](const std::function<void()>& quit) {
    press({"-R"});
    start(idle.id());
    ASSERT_TRUE(shows(HasSubstr("q quit")));
    quit();
    expect_terminal_restored();
  };
  for (const char* key : {"q", "C-c", "C-\\"}) quit_by([&] { press({key}); });
  for (const int signal : {SIGTERM, SIGHUP, SIGKILL}) quit_by([&] { kill(top_pid(), signal); });
}

TEST_F(Top, GivesTheTerminalBackWhileSuspended) {
  const Scene busy("spin_in_place");
  start(busy.id());
  ASSERT_TRUE(shows(HasSubstr("spin_in_place")));
  press({"C-z"});
  expect_terminal_restored();
  press({"fg", "Enter"});
  EXPECT_TRUE(shows(ContainsRegex("spin_in_place.*q quit")));
  press({"?"});
  EXPECT_TRUE(shows(HasSubstr("Sort by the next column")));
}

TEST_F(Top, NamesFromTheTargetStayText) {
  const std::string program = folder / "\x1b]2;x\a\x1b[2J";
  ASSERT_EQ(symlink(kTroubled.c_str(), program.c_str()), 0);
  Child child({program, "spin_in_place"});
  child.await();
  start(child.id());
  EXPECT_TRUE(shows(ContainsRegex("Spinning.*x1b.2;x.x07.x1b.2J +running")));
  EXPECT_NE(ask("#{pane_title}"), "x");
}

TEST(TopWithoutATerminal, SaysWhatToUseInstead) {
  const Scene idle("idle_pool");
  const Outcome outcome = run({kHotstack, "top", idle.id()});
  EXPECT_EQ(outcome.status, 2);
  EXPECT_THAT(outcome.err, HasSubstr("top needs a terminal"));
}

}  // namespace
}  // namespace hotstack::test
