// A started command under an interactive shell. Each test runs without hotstack too.
#include <fmt/format.h>
#include <gmock/gmock.h>
#include <pty.h>
#include <sys/wait.h>

#include <array>
#include <csignal>
#include <cstring>

#include "e2e_guest/sampling.h"
#include "os/parse.h"
#include "support/hotstack.h"
#include "support/temp_dir.h"

namespace hotstack::test {
namespace {

// bash on a terminal of its own.
class Shell {
 public:
  explicit Shell(const std::string& folder) {
    int terminal = -1;
    pid_ = forkpty(&terminal, nullptr, nullptr, nullptr);
    if (pid_ < 0) throw Error("forkpty: " + Errno{}.text());
    if (pid_ == 0) {
      if (chdir(folder.c_str()) != 0) _exit(1);
      execlp("env", "env", "--default-signal", "TERM=dumb", "PS1=<$?>", "HISTFILE=", "bash",
             "--norc", "--noediting", "-i", nullptr);
      _exit(127);
    }
    terminal_ = Fd(terminal);
    fcntl(terminal, F_SETFL, O_NONBLOCK);
    await("<0>");
  }
  ~Shell() {
    for (const pid_t pid : family(pid_)) kill(pid, SIGKILL);
    waitpid(pid_, nullptr, 0);
  }

  void type(std::string_view keys) const { write_all(terminal_.get(), keys); }
  void hang_up() { terminal_.reset(); }

  // Reads up to `text`. Throws if that does not come.
  void await(std::string_view text) {
    const bool shown = eventually([&] {
      std::array<char, 4096> buffer;
      for (ssize_t size = 0; (size = read(terminal_.get(), buffer.data(), buffer.size())) > 0;) {
        unread_.append(buffer.data(), size);
      }
      return unread_.find(text) != std::string::npos;
    });
    if (!shown) throw Error("no " + std::string(text) + " in: " + unread_);
    unread_.erase(0, unread_.find(text) + text.size());
  }

  // Waits for the eldest process of that name, among those that the shell has started.
  pid_t await_process(const std::string& name) const {
    pid_t found = 0;
    const auto appeared = [&] {
      for (const pid_t pid : family(pid_)) {
        if (found == 0 && proc_text(pid, "comm") == name + "\n") found = pid;
      }
      return found != 0;
    };
    if (!eventually(appeared)) throw Error("no process " + name);
    return found;
  }

  bool gives_terminal_to(pid_t pid) const {
    return eventually([&] { return tcgetpgrp(terminal_.get()) == getpgid(pid); });
  }

 private:
  static std::vector<pid_t> family(pid_t head) {
    std::vector<pid_t> all = {head};
    for (size_t i = 0; i < all.size(); ++i) {
      for (const pid_t child : children_of(all[i])) all.push_back(child);
    }
    return all;
  }

  pid_t pid_ = 0;
  Fd terminal_;
  std::string unread_;
};

bool is_suspended(pid_t pid) { return std::tolower(state_letter(pid)) == 't'; }

class TerminalJob : public testing::TestWithParam<std::string> {
 protected:
  static std::string prefix() {
    if (GetParam() == "record") return kHotstack + " -o p.txt -- ";
    if (GetParam() == "watch") return kHotstack + " watch -- ";
    return GetParam() == "standing" ? kHotstack + " watch --on-crash -- " : "";
  }
  void start(const std::string& command) const { shell_.type(prefix() + command + "\n"); }

  const TempDir folder_;
  Shell shell_{folder_.path()};
};

TEST_P(TerminalJob, ReadsTheTerminalAndSurvivesCtrlZWithOrWithoutAGroupOfItsOwn) {
  for (const std::string wrapper : {"", "timeout 100 "}) {
    start(wrapper + "sed s,h,J,");
    shell_.type("hello\n");
    shell_.await("Jello");
    const pid_t sed = shell_.await_process("sed");
    shell_.type("\x1a");
    shell_.await("<148>");
    EXPECT_TRUE(eventually([&] { return is_suspended(sed); }));
    shell_.type("fg\nhoy\n");
    shell_.await("Joy");
    shell_.type("\x04");
    shell_.await("<0>");
  }
}

TEST_P(TerminalJob, CtrlCEndsItAndTheLoopAroundIt) {
  for (const std::string wrapper : {"", "timeout 100 "}) {
    start(wrapper + "sleep 100");
    shell_.await_process("sleep");
    shell_.type("\x03");
    shell_.await("<130>");
  }
  shell_.type("for i in 1 2; do " + prefix() + "sleep 100; done\n");
  shell_.await_process("sleep");
  shell_.type("\x03");
  shell_.await("<130>");
}

TEST_P(TerminalJob, SuspendsItself) {
  for (const std::string signal : {"TSTP", "STOP"}) {
    start("sh -c 'kill -" + signal + " $$; exit 7'");
    shell_.await("Stopped");
    shell_.type("fg\n");
    shell_.await("<7>");
  }
}

TEST_P(TerminalJob, GoesOnWhenItAloneIsContinued) {
  start("sh -c 'kill -TSTP $$; exit 7'");
  shell_.await("Stopped");
  kill(shell_.await_process("sh"), SIGCONT);
  shell_.type(
      "set -b; until jobs | grep -q 'Exit 7' || ! jobs %1; do sleep 0.02; done; (exit 9)\n");
  shell_.await("<9>");
}

TEST_P(TerminalJob, KeepsTheTerminalIfItHandlesCtrlZ) {
  // A signal that comes just before `read` has its trap run only when that ends.
  start(
      "bash -c 'trap \"echo got$((1+1))\" TSTP; echo set$((1+1)); "
      "until read -t 1 x; do :; done; exit $x'");
  shell_.await("set2");
  shell_.type("\x1a");
  shell_.await("got2");
  shell_.type("5\n");
  shell_.await("<5>");
}

TEST_P(TerminalJob, EndsIfItExitsOnCtrlZ) {
  start("sh -c 'trap \"exit 5\" TSTP; echo set$((1+1)); while :; do :; done'");
  shell_.await("set2");
  shell_.type("\x1a");
  shell_.await("<5>");
}

TEST_P(TerminalJob, CtrlCReachesItsPipelineFromAGroupOfItsOwn) {
  start("timeout 100 sleep 100 | tail -f /dev/null");
  shell_.await_process("tail");
  ASSERT_TRUE(shell_.gives_terminal_to(shell_.await_process("sleep")));
  shell_.type("\x03");
  shell_.await("<130>");
}

TEST_P(TerminalJob, IsKilledByItsJobNumberInAGroupOfItsOwn) {
  start("timeout 100 sleep 100 &");
  const pid_t sleep = shell_.await_process("sleep");
  shell_.type("kill %1\n");
  EXPECT_TRUE(eventually([&] { return std::strchr("XZ", state_letter(sleep)); }));
}

TEST_P(TerminalJob, StopsForInputInTheBackground) {
  start("sed s,h,J, &");
  shell_.type("until jobs -l | grep 'tty inpu[t]'; do sleep 0.02; done\n");
  shell_.await("tty input");
  shell_.type("fg\nhello\n");
  shell_.await("Jello");
}

TEST_P(TerminalJob, MayBeAShellThatTakesTheTerminal) {
  start("env PS1='inner$?:' bash --norc --noediting -i");
  shell_.await("inner0:");
  shell_.type("sleep 100\n");
  ASSERT_TRUE(shell_.gives_terminal_to(shell_.await_process("sleep")));
  shell_.type("\x03");
  shell_.await("inner130:");
  shell_.type("suspend\n");
  shell_.await("Stopped");
  shell_.type("fg\nexit 4\n");
  shell_.await("<4>");
}

TEST_P(TerminalJob, LeavesTheTerminalToAPager) {
  start("timeout 100 sh -c 'sleep 0.2; echo; exec sleep 100' | { read x; sed s,h,J, </dev/tty; }");
  shell_.await_process("sed");
  shell_.type("hello\n");
  shell_.await("Jello");
}

INSTANTIATE_TEST_SUITE_P(Command, TerminalJob,
                         testing::Values("alone", "record", "watch", "standing"),
                         [](const auto& test) { return test.param; });

TEST(HangUp, SavesTheRecordingThoughTheTerminalIsGone) {
  const RunningTarget target("tenant", {"0", "1"});
  for (const std::string& subject : {target.id(), "-- " + target_path("tenant") + " 0 1"}) {
    const TempDir folder;
    Shell shell(folder.path());
    shell.type(fmt::format("{} -d 0 -o p.folded {}\n", kHotstack, subject));
    await_sampling(shell.await_process("hotstack"));
    shell.hang_up();
    ASSERT_TRUE(eventually([&] { return access((folder / "p.folded").c_str(), F_OK) == 0; }));
    EXPECT_GT(Folded(folder.read("p.folded")).total(), 0U);
  }
}

}  // namespace
}  // namespace hotstack::test
