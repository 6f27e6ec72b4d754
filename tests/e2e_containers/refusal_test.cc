#include <fmt/format.h>

#include "os/parse.h"
#include "os/proc/proc_dir.h"
#include "site.h"
#include "support/on_cpu.h"

namespace hotstack::test {
namespace {

// The first fix after `cause`, as a command.
std::string fix_for(const std::string& message, const std::string& cause) {
  const size_t fix = message.find("fix: ", message.find(cause));
  if (fix == std::string::npos) return "";
  std::string_view rest = std::string_view(message).substr(fix + 5);
  return std::string(take_until(rest, '\n'));
}

TEST(Refusal, AnotherUsersProcessFailsWithTheCommandThatWorks) {
  REQUIRE_ROOT();
  const Site site;
  Child job({site.build_job("app"), "idle"});
  job.await();
  for (const char* command : {"record", "dump"}) {
    const Outcome outcome = site.hotstack({command, job.id()}, User::ordinary);
    EXPECT_EQ(outcome.status, 1);
    EXPECT_EQ(outcome.out, "");
    // The tests themselves may run in a container that has no sudo.
    EXPECT_THAT(fix_for(outcome.err, "another user: uid 0"),
                AllOf(testing::ContainsRegex("^(sudo|(docker|podman) exec --user 0 [^ ]+) /"),
                      testing::EndsWith(site / "hotstack " + command + " " + job.id())));
    EXPECT_EQ(std::ranges::count(outcome.err, '\n'), 3) << outcome.err;
  }
  EXPECT_THAT(
      site.hotstack({"doctor", job.id()}, User::ordinary).out,
      AllOf(HasSubstr("CAP_SYS_PTRACE"), Not(HasSubstr("dumpable")), Not(HasSubstr("traced by"))));
}

TEST(Refusal, TheCommandGivesAShellTheSameWords) {
  REQUIRE_ROOT();
  const Site site;
  Child job({site.build_job("app"), "idle"});
  job.await();
  const std::string word = "Größe's\t(a;b)$";
  const Outcome outcome = site.hotstack({job.id(), "--include", word}, User::ordinary);
  const std::string fix = fix_for(outcome.err, "another user");
  EXPECT_EQ(run({"bash", "-c", "printf '%s\\n' " + fix + " | tail -n 1"}).out, word + "\n") << fix;
}

TEST(Refusal, OwnProcessThatIsNotDumpableIsCalledThatAndTheOthersAreStillProfiled) {
  REQUIRE_ROOT();
  const Site site;
  const std::string program = site.build_job("app");
  Child closed(as_user(User::ordinary, {program, "undumpable"}));
  Child open(as_user(User::ordinary, {program, "idle"}));
  closed.await();
  open.await();
  const Outcome outcome =
      site.hotstack({"-n", "3", "-f", "folded", closed.id(), open.id()}, User::ordinary);
  EXPECT_EQ(outcome.status, 0);
  EXPECT_THAT(outcome.out, HasSubstr(kJobStack));
  EXPECT_THAT(outcome.err, AllOf(HasSubstr(closed.id()), HasSubstr("not dumpable"),
                                 Not(HasSubstr("another user"))));
  const Outcome text = site.hotstack({"-n", "3", closed.id(), open.id()}, User::ordinary);
  EXPECT_THAT(text.out + text.err, AllOf(HasSubstr("not dumpable"), Not(HasSubstr("\\x0a"))));
}

TEST(Refusal, PerfEventsNeedNoPrivilegeForOnesOwnProcess) {
  REQUIRE_ROOT();
  REQUIRE(std::stoi(*read_file("/proc/sys/kernel/perf_event_paranoid")) <= 2, "needs perf events");
  const Site site;
  Child job(as_user(User::ordinary, {site.build_job("app"), "spin"}));
  job.await();
  const Outcome outcome = with_a_cpu(job, [&] {
    return site.hotstack({"--no-stop", "--cpu", "-n", "20", "-f", "folded", job.id()},
                         User::ordinary);
  });
  // Interrupts are time in the kernel, which such events do not see.
  EXPECT_THAT(outcome.err, testing::MatchesRegex("([^\n]*do not see the kernel[^\n]*\n)?"));
  EXPECT_THAT(outcome.out, AllOf(HasSubstr(";"), Not(HasSubstr("[no stack]"))));
}

TEST(Refusal, AnotherTracerIsNamedAndSleepingThreadsAreStillShown) {
  REQUIRE_PROGRAM("strace");
  const Site site;
  Child job({site.build_job("app"), "spin"});
  job.await();
  const Child tracer({"strace", "-f", "-o", "/dev/null", "-p", job.id()});
  ASSERT_TRUE(eventually([&] { return ProcDir::open(job.pid())->status()->tracer != 0; }));
  const std::string named = fmt::format("strace (pid {})", tracer.pid());
  EXPECT_THAT(site.hotstack({"doctor", job.id()}).out,
              AllOf(HasSubstr("only in part"), HasSubstr(named), HasSubstr("--no-stop")));
  const Outcome outcome = site.hotstack({"-n", "10", "-f", "folded", job.id()});
  EXPECT_EQ(outcome.status, 0);
  EXPECT_THAT(outcome.out, HasSubstr("await_input"));
  EXPECT_THAT(outcome.err, HasSubstr(named));
}

TEST(Refusal, HiddenProcessIsNotCalledMissing) {
  REQUIRE_ROOT();
  const Site site;
  for (const std::string level : {"1", "2"}) {
    // The namespace's pid 1 is root's shell.
    const Outcome outcome =
        run(Arguments{"unshare", "--pid", "--fork", "--mount", "sh", "-c",
                      "mount -t proc -o hidepid=$0 proc /proc && \"$@\"; exit $?", level} +
            as_user(User::ordinary, site.hotstack_command({"1"})));
    EXPECT_EQ(outcome.status, 1);
    EXPECT_THAT(outcome.err, AllOf(HasSubstr("mounted with hidepid="), HasSubstr("fix: ")));
  }
}

TEST(Refusal, RootOfAUserNamespaceIsToldThatItsCapabilitiesEndThere) {
  REQUIRE_ROOT();
  const Site site;
  Child job({site.build_job("app"), "idle"});
  job.await();
  const Outcome outcome =
      run(Arguments{"unshare", "--user", "--map-root-user"} + site.hotstack_command({job.id()}));
  EXPECT_EQ(outcome.status, 1);
  EXPECT_THAT(outcome.err, HasSubstr("outside hotstack's user namespace"));
}

TEST(Refusal, ProcOfAnotherPidNamespaceIsNotTrusted) {
  REQUIRE_ROOT();
  const Site site;
  for (const Arguments& arguments :
       std::vector<Arguments>{{"doctor"}, {"doctor", "--name", "x"}, {"--", "/bin/true"}}) {
    const Outcome outcome =
        run(Arguments{"unshare", "--pid", "--fork"} + site.hotstack_command(arguments));
    EXPECT_EQ(outcome.status, 1);
    EXPECT_THAT(outcome.err, HasSubstr("unshare --mount-proc"));
  }
}

TEST(Doctor, ListsTheModulesThatLackSymbolsOrUnwindTablesAndLeavesTheTargetAsleep) {
  const Site site;
  site.build_job("bare", "job", "gcc -fno-asynchronous-unwind-tables");
  site.shell(
      "mkdir debug && objcopy --only-keep-debug bare/job debug/job.debug && strip bare/job && "
      "objcopy --add-gnu-debuglink debug/job.debug bare/job");
  site.build_job("whole");
  site.shell("cp whole/libjob.so bare");
  Child job({site / "bare/job", "idle"});
  job.await();
  const auto dir = ProcDir::open(job.pid());
  ASSERT_TRUE(eventually(
      [&] { return dir->read("wchan").value_or("").find("pause") != std::string::npos; }));
  const std::string before = *dir->read("schedstat");

  const Outcome outcome = site.hotstack({"doctor", job.id()});
  EXPECT_EQ(outcome.status, 0);
  EXPECT_THAT(
      outcome.out,
      AllOf(testing::ContainsRegex("bare/job: no symbols .build-id [0-9a-f]+.; no unwind tables"),
            Not(HasSubstr("libjob.so"))));
  EXPECT_THAT(site.hotstack({"doctor", "--debug-dir", site / "debug", job.id()}).out,
              HasSubstr("bare/job: no unwind tables"));
  EXPECT_EQ(*dir->read("schedstat"), before);
}

TEST(Doctor, ProcessWhoseMainThreadHasExitedIsExamined) {
  const Site site;
  Child job({site.build_job("app"), "headless"});
  job.await();
  ASSERT_TRUE(eventually([&] { return ProcDir::open(job.pid())->status()->dead(); }));
  const Outcome outcome = site.hotstack({"doctor", job.id()});
  EXPECT_EQ(outcome.status, 0);
  EXPECT_THAT(outcome.out,
              AllOf(HasSubstr("Access is granted."), testing::ContainsRegex("Modules: [1-9]")));
}

TEST(Doctor, WithNoTargetSaysWhatThisUserCannotDo) {
  REQUIRE_ROOT();
  const Site site;
  const Outcome outcome = site.hotstack({"doctor"}, User::ordinary);
  EXPECT_EQ(outcome.status, 0);
  EXPECT_THAT(outcome.out, AllOf(HasSubstr("processes of uid 65534"), HasSubstr("kernel stacks")));
  EXPECT_THAT(site.hotstack({"doctor"}).out, Not(HasSubstr("lacks CAP_SYS_PTRACE")));
}

}  // namespace
}  // namespace hotstack::test
