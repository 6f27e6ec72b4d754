// Where a job is in another pid namespace, or is another user's.
#include "e2e_watch/watched.h"
#include "os/parse.h"
#include "os/proc/proc_dir.h"

namespace hotstack::test {
namespace {

const std::string kLookAlike = target_path("look_alike");

TEST(Container, ItsInitDiesOfAFaultThatIsNotWatchedFor) {
  REQUIRE_ROOT();
  Watched watch({"--on-term", "--", "unshare", "-pf", kMishap, "segv"});
  EXPECT_EQ(watch.finish(), 128 + SIGSEGV);
}

TEST(Container, ItsInitDiesOfAFaultThatIsWatchedFromInside) {
  REQUIRE_ROOT();
  Child container({"unshare", "-pf", "--mount-proc", kMishap});
  container.await();
  const std::string children =
      "/proc/" + container.id() + "/" + task_path(container.pid(), "children");
  const pid_t init = parse_ids(*read_file(children)).at(0);
  Watched watch({"--on-crash", "1"}, {"nsenter", "-t", std::to_string(init), "-p", "-m"});
  ASSERT_TRUE(eventually([&] { return tracer_of(init) != 0; }));
  container.send("segv\n");
  EXPECT_EQ(container.finish().status, 128 + SIGSEGV);
  EXPECT_THAT(report_of(watch.await_incidents()), HasSubstr("store_through"));
}

TEST(Container, ASigtermFromWithinItIsNoWarning) {
  REQUIRE_ROOT();
  Watched watch({"--on-term", "--", "unshare", "-pf", kLookAlike, "ends_child"});
  EXPECT_EQ(watch.finish(), 0);
  EXPECT_THAT(watch.incidents(), IsEmpty()) << watch.said();
}

TEST(Stall, IsNotAJobWhoseMainThreadHasExitedWhileAnotherDoesIo) {
  Watched watch(
      {"--on-stall", "1", "--timeout", "2", "--max-incidents", "1", "--", kLookAlike, "headless"});
  EXPECT_THAT(watch.await_incidents(), EndsWith("-timeout")) << watch.said();
}

TEST(Crash, OfAnotherUserIsNotHeldWhereNothingWouldContinueIt) {
  REQUIRE_ROOT();
  const std::string rights = "+sys_ptrace,+kill,+dac_override";
  const auto as_user = [&](const std::string& id) {
    return Arguments{"setpriv",        "--reuid",    id,     "--regid",        id,
                     "--clear-groups", "--inh-caps", rights, "--ambient-caps", rights};
  };
  Child job(as_user("60001") + Arguments{kMishap});
  job.await();
  Watched watch({job.id(), "--on-crash", "--hold", "1h", "--cores", "1"}, as_user("60002"));
  ASSERT_TRUE(eventually([&] { return tracer_of(job.pid()) != 0; })) << watch.said();
  job.send("segv\n");
  EXPECT_EQ(job.finish().status, 128 + SIGSEGV);
  watch.await_saying("cannot be kept stopped safely");
  watch.await_saying("no core file of process " + job.id() + " by gdb");
}

}  // namespace
}  // namespace hotstack::test
