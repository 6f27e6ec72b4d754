#include <gmock/gmock.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include <cstring>

#include "os/parse.h"
#include "support/watching.h"

namespace hotstack::test {
namespace {

using testing::ElementsAre;
using testing::Gt;
using testing::HasSubstr;

// The work that `load` has done.
long rounds_of(RunningTarget& target) {
  target.send("mark\n");
  const std::string mark = target.await("mark");
  std::string_view words = mark;
  take_word(words);
  return parse_integer<long>(take_word(words)).value();
}

bool gets_on(RunningTarget& target) {
  const long before = rounds_of(target);
  return eventually([&] { return rounds_of(target) > before + 1000; });
}

TEST(Unseen, AnEventLoopSeesNoEintrAndItsTimersRunOut) {
  for (const std::string load : {"idle", "busy"}) {
    RunningTarget target("event_loop", {load});
    Profiler profiler({target.id(), "-r", "1000"});
    profiler.await_open("/targets/event_loop", 1);
    // A timeout that began again at each tick would never get here.
    const long before = ask_counts(target)[0];
    const long goal = load == "idle" ? 30 : 100000;
    // Where each wake-up waits for a CPU, fewer rounds meet as many ticks.
    const Instant late = Clock::now() + std::chrono::seconds(5);
    ASSERT_TRUE(eventually([&] {
      const long rounds = ask_counts(target)[0] - before;
      return rounds >= goal || (rounds >= 2000 && Clock::now() > late);
    }));
    // On aarch64, glibc's epoll_wait jumps to epoll_pwait.
    const Folded profile = profiler.interrupt();
    EXPECT_GT(profile.count("in_epoll;epoll_wait") + profile.count("in_epoll;epoll_pwait"), 0U)
        << profile;
    EXPECT_THAT(ask_counts(target), ElementsAre(Gt(0), 0, 0, 0)) << load;
  }
}

TEST(OwnCpu, AThreadThatFallsAsleepBeforeItsStopIsLeftAsleep) {
  RunningTarget target("event_loop", {"spells"});
  const Folded profile = folded_profile({target.id(), "-d", "2"});
  const auto computing = static_cast<double>(profile.count("spell"));
  const auto waiting = static_cast<double>(profile.count("in_epoll;epoll_wait"));
  EXPECT_NEAR(waiting / (computing + waiting), 0.2, 0.08) << profile;
  EXPECT_THAT(ask_counts(target), ElementsAre(Gt(0), 0, 0, 0));
}

TEST(OwnCpu, AThreadIsStoppedOnceForEachTick) {
  const RunningTarget target("load", {"1", "0"});
  const pid_t busy = thread_named(target.pid(), "busy");
  const uint64_t before = voluntary_switches(busy);
  EXPECT_EQ(folded_profile({target.id(), "-n", "80"}).count("busy"), 80U);
  // The first sample may take a second stop, for more of the stack.
  EXPECT_LE(voluntary_switches(busy) - before, 82U);
}

TEST(Unseen, SleepingThreadsAreNeverWoken) {
  const RunningTarget target("load", {"0", "3"});
  const auto switches = [&] {
    return run({"sh", "-c", "cat /proc/$0/task/*/schedstat", target.id()});
  };
  const std::string before = switches().out;
  EXPECT_EQ(folded_profile({target.id(), "-n", "20"}).count("sleeper"), 60U);
  EXPECT_EQ(switches().out, before);
}

TEST(Unseen, NoSignalIsLostOrDoubled) {
  RunningTarget target("self_check");
  Profiler profiler({target.id(), "-r", "2000"});
  profiler.await_open("/targets/self_check", 1);
  target.send("signals 30000\n");
  EXPECT_EQ(target.await("lost"), "0");
  EXPECT_GT(profiler.interrupt().count("compute"), 0U);
  EXPECT_THAT(ask_counts(target, "check\n"), ElementsAre(0, 0, 0, 0));
}

TEST(Unseen, TheParentGetsTheExitStatusWhileHotstackGoesOn) {
  const RunningTarget other("split");
  for (int delay = 0; delay < 10; ++delay) {
    RunningTarget target("lifecycle", {"exit", std::to_string(10 + delay)});
    Profiler profiler({target.id(), other.id(), "-r", "10000"});
    profiler.await_open("/targets/lifecycle", 1);
    target.send("\n");
    EXPECT_EQ(target.finish().status, 7);
    EXPECT_GT(profiler.interrupt().total(), 0U);
  }
}

TEST(NeverLeftStopped, HoweverHotstackIsEnded) {
  RunningTarget target("load", {"2", "1"});
  for (const int signal : {SIGKILL, SIGTERM, SIGINT, SIGHUP, SIGQUIT}) {
    Profiler profiler({target.id(), "-r", "10000"}, [] {
      const rlimit no_core{};
      setrlimit(RLIMIT_CORE, &no_core);
    });
    profiler.await_stops(target, 5);
    const pid_t worker = profiler.worker();
    kill(-profiler.pid(), signal);
    profiler.finish();
    EXPECT_TRUE(eventually([&] { return std::strchr("XZ", state_letter(worker)); })) << signal;
    EXPECT_TRUE(is_let_go(target)) << signal;
    EXPECT_TRUE(gets_on(target)) << signal;
  }
}

TEST(NeverLeftStopped, ByCtrlZ) {
  RunningTarget target("load", {"1", "0"});
  Profiler profiler({target.id(), "-r", "10000"});
  for (int round = 0; round < 20; ++round) {
    profiler.await_stops(target, 3);
    kill(-profiler.pid(), SIGTSTP);
    ASSERT_TRUE(eventually([&] { return state_letter(profiler.pid()) == 'T'; }));
    ASSERT_TRUE(gets_on(target));
    kill(-profiler.pid(), SIGCONT);
  }
  EXPECT_GT(profiler.interrupt().count("busy"), 0U);
}

TEST(NeverLeftStopped, ByAnOutputPipeThatNobodyReads) {
  RunningTarget target("load", {"1", "0"});
  const Pipe pipe = Pipe::create();
  write_all(pipe.write.get(), std::string(fcntl(pipe.write.get(), F_GETPIPE_SZ), 'x'));
  Child profiler({kHotstack, target.id(), "-n", "5"},
                 [&] { dup2(pipe.write.get(), STDOUT_FILENO); });
  ASSERT_TRUE(eventually([&] {
    return read_file("/proc/" + profiler.id() + "/syscall")
        .value_or("")
        .starts_with(std::to_string(SYS_write) + " ");
  }));
  EXPECT_TRUE(is_let_go(target));
  EXPECT_TRUE(gets_on(target));
  profiler.signal(SIGINT);
  EXPECT_EQ(profiler.finish().status, 128 + SIGINT);
}

TEST(NeverLeftStopped, AWorkerThatIsKilledOrStoppedIsReplaced) {
  RunningTarget target("load", {"1", "1"});
  Profiler profiler({target.id(), "-r", "1000", "-t"});
  for (const int signal : {SIGKILL, SIGSTOP}) {
    profiler.await_stops(target, 100);
    const pid_t worker = profiler.worker();
    kill(worker, signal);
    ASSERT_TRUE(eventually([&] { return profiler.worker() != worker; }));
  }
  profiler.await_stops(target, 10);
  profiler.signal(SIGINT);
  const Outcome outcome = profiler.finish();
  EXPECT_THAT(outcome.err, AllOf(HasSubstr("worker died"), HasSubstr("worker fell silent")));
  EXPECT_GT(Folded(outcome.out).count("busy"), 0U);
  EXPECT_TRUE(gets_on(target));
}

TEST(JobControl, StoppedTargetIsSampledAndStaysStopped) {
  const RunningTarget target("shapes", {"plain", "spin"});
  stop_process(target.pid());
  EXPECT_EQ(folded_profile({target.id(), "-n", "5"}).count("main;plain;inner;stay"), 5U);
  EXPECT_THAT(run_hotstack({"dump", target.id()}).out, HasSubstr("stopped"));
  EXPECT_EQ(state_letter(target.pid()), 'T');
}

TEST(JobControl, TheParentSeesEachStopAndContinuation) {
  RunningTarget target("load", {"2", "1"});
  Profiler profiler({target.id(), "-r", "10000"});
  const auto reported = [&](int kind) {
    return eventually([&] {
      siginfo_t event{};
      return waitid(P_PID, target.pid(), &event, kind | WNOHANG) == 0 && event.si_pid != 0;
    });
  };
  for (int round = 0; round < 30; ++round) {
    profiler.await_stops(target, 2);
    target.signal(round % 2 == 0 ? SIGSTOP : SIGTSTP);
    ASSERT_TRUE(reported(WSTOPPED)) << round;
    for (const pid_t tid : threads_of(target.pid())) target.await_state("T", tid);
    target.signal(SIGCONT);
    ASSERT_TRUE(reported(WCONTINUED)) << round;
    ASSERT_TRUE(gets_on(target)) << round;
  }
  EXPECT_GT(profiler.interrupt().count("busy"), 0U);
}

}  // namespace
}  // namespace hotstack::test
