// Real launchers, between hosts that are namespaces of this machine.
#include <gmock/gmock.h>

#include <csignal>

#include "os/parse.h"
#include "support/compiled.h"
#include "support/hotstack.h"
#include "support/require.h"

namespace hotstack::test {
namespace {

using ::testing::AllOf;
using ::testing::ContainsRegex;
using ::testing::HasSubstr;
using ::testing::Not;

// See the script `cluster`.
class Cluster {
 public:
  explicit Cluster(const std::string& kind)
      : script_({"unshare", "-n", "-u", "-p", "-f", "--mount-proc", "--kill-child", CLUSTER_SCRIPT,
                 folder.path(), kind}) {
    shell(folder, "mpicc -g -O0 $PROGRAMS/barrier.c -o barrier");
    script_.await();
    head_ = trim(
        read_file("/proc/" + script_.id() + "/task/" + script_.id() + "/children").value_or(""));
  }

  Arguments on_head(const Arguments& command) const {
    return Arguments{"nsenter",
                     "-t",
                     head_,
                     "-n",
                     "-u",
                     "-p",
                     "-m",
                     "--wd=" + folder.path(),
                     "env",
                     "PATH=" + (folder / "bin:") + std::getenv("PATH"),
                     "SLURM_CONF=" + (folder / "slurm.conf"),
                     "TMPDIR=" + folder.path(),
                     "OMPI_ALLOW_RUN_AS_ROOT=1",
                     "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1",
                     "OMPI_MCA_hwloc_base_binding_policy=none",
                     "OMPI_MCA_mpi_yield_when_idle=1",
                     "OMPI_MCA_btl=self,tcp",
                     "OMPI_MCA_pml=ob1"} +
           command;
  }
  Outcome hotstack(const Arguments& arguments) const {
    return run(on_head(Arguments{kHotstack} + arguments));
  }
  Outcome tree_via(const std::string& launcher, const Arguments& more = {}) const {
    return hotstack(Arguments{"dump", "--name", "barrier", "-f", "tree", "--via", launcher} + more);
  }
  // A rank says that it is ready just before it calls MPI_Barrier.
  void await_hang(Child& job, const std::string& launcher) const {
    for (int rank = 0; rank < 4; ++rank) job.await();
    Outcome last;
    ASSERT_TRUE(eventually([&] {
      last = tree_via(launcher);
      return ::testing::Value(last.out, whole_job());
    })) << last.out
        << last.err;
  }
  static ::testing::Matcher<std::string> whole_job() {
    return AllOf(HasSubstr("4:[0-3] /\n"), ContainsRegex("3:\\[0-1,3\\] P?MPI_Barrier\n"),
                 HasSubstr("1:[2] wait_for_input\n"));
  }

  const TempDir folder;

 private:
  Child script_;
  std::string head_;
};

void expect_failed_hosts_to_be_named(const Cluster& cluster) {
  // These wait out their time, so they run side by side.
  const Arguments dump = {kHotstack, "dump", "--via-timeout", "1", "--name", "barrier", "--via"};
  Child by_ssh(cluster.on_head(dump + Arguments{"ssh {}", "--hosts", "mute"}));
  Child by_pdsh(cluster.on_head(dump + Arguments{"pdsh -R ssh -w mute"}));
  for (Child* child : {&by_ssh, &by_pdsh}) {
    const Outcome outcome = child->finish();
    EXPECT_EQ(outcome.status, 1);
    EXPECT_THAT(outcome.err, HasSubstr("no answer from mute within 1.0 s"));
  }
  const Outcome partly = cluster.tree_via("pdsh -R ssh -w a,down,b");
  EXPECT_EQ(partly.status, 0);
  EXPECT_THAT(partly.out, Cluster::whole_job());
  EXPECT_THAT(partly.err,
              AllOf(HasSubstr("no answer from down before"), HasSubstr("Connection refused")));
  EXPECT_THAT(cluster.tree_via("ssh a", {"--via-program", "/no/hotstack"}).err,
              AllOf(HasSubstr("no answer through `ssh a`"), HasSubstr("--via-program")));
}

TEST(Launchers, OpenMpiOverSshShowsTheRankThatMissesTheBarrier) {
  REQUIRE_ROOT();
  for (const char* program : {"mpirun", "sshd", "pdsh", "clush"}) REQUIRE_PROGRAM(program);
  const Cluster cluster("ssh");
  const TempDir& folder = cluster.folder;
  Child job(cluster.on_head({"mpirun", "-H", "a:2,b:2", folder / "barrier"}));
  ASSERT_NO_FATAL_FAILURE(cluster.await_hang(job, "clush -w a,b"));

  const Outcome recorded = cluster.hotstack({"--name", "barrier", "-d", "0.7", "--via", "ssh {}",
                                             "--hosts", "a,b", "-o", "job.json", "-o", "job.txt"});
  ASSERT_EQ(recorded.status, 0) << recorded.err;
  EXPECT_EQ(shell(folder, "jq -c '[.findings[] | [.kind, .ranks, .host, .function]]' job.json"),
            "[[\"outlier\",\"2\",\"b\",\"wait_for_input\"]]\n");
  EXPECT_THAT(
      folder.read("job.txt"),
      ContainsRegex("^Outlier: rank 2 \\(pid [0-9]+ on b\\) is in wait_for_input \\(barrier.c:" +
                    std::to_string(marked_line("barrier.c", "wait_for_input")) +
                    "\\).* the other 3 ranks are in P?MPI_Barrier, called from exchange"));

  const Outcome tagged = cluster.tree_via("mpirun -H a,b --tag-output", {"--prune", "MPI_"});
  EXPECT_THAT(tagged.out, AllOf(Cluster::whole_job(), Not(HasSubstr("ompi_coll")))) << tagged.err;
  const Outcome subset = cluster.tree_via("ssh a", {"--via", "ssh b", "--ranks", "2-3"});
  EXPECT_THAT(subset.out, HasSubstr("2:[2-3] /\n"));
  EXPECT_THAT(subset.err, Not(HasSubstr("--ranks")));

  const std::string hostile = "x'; touch " + (folder / "harm") + " #$(false) %h \"";
  const Outcome literal =
      cluster.hotstack({"dump", "--name", hostile, "--via", "pdsh -R ssh -w a,b"});
  EXPECT_THAT(literal.err, HasSubstr("a and b: no process is named '" + hostile + "'"));
  EXPECT_NE(access((folder / "harm").c_str(), F_OK), 0);

  for (const std::string host : {"a", "b"}) {
    run(cluster.on_head(
        {"ssh", host, kHotstack, "dump --name barrier -o", folder / (host + ".json")}));
  }
  EXPECT_THAT(run_hotstack({"report", folder / "a.json", folder / "b.json", "-f", "tree"}).out,
              Cluster::whole_job());
  expect_failed_hosts_to_be_named(cluster);
}

TEST(Launchers, SrunReachesTheNodesOfAJobThatRuns) {
  REQUIRE_ROOT();
  for (const char* program : {"mpicc", "srun", "slurmd", "slurmctld"}) REQUIRE_PROGRAM(program);
  const Cluster cluster("slurm");
  Child job(
      cluster.on_head({"srun", "--mpi=pmix", "-N2", "-n4", "-u", cluster.folder / "barrier"}));
  const std::string srun = "srun --jobid 1 --overlap -N2 ";
  ASSERT_NO_FATAL_FAILURE(cluster.await_hang(job, srun + "--ntasks-per-node=1 --label"));
  const Outcome twice = cluster.tree_via(srun + "-n4");
  EXPECT_THAT(twice.out, HasSubstr("4:[0-3] /\n"));
  EXPECT_THAT(twice.err, HasSubstr("a and b: several hotstacks saw the same processes"));
}

TEST(Launchers, AHostThatFallsSilentOrLosesLinesIsNamedAndTheRestIsKept) {
  const RunningTarget target("crowd", {"1"});
  const TempDir folder;
  const std::string launcher = folder.write("launch", R"(host=$1; shift
case $host in
  stalls) "$@" | sed -n 1p; exec sleep 600 ;;
  leaks) "$@" | sed 3d ;;
  *) echo 'Last login: ^ ~'; "$@" | sed 's/$/\r/'; echo done >&2; : >"$0.done" ;;
esac)");
  const Arguments dump = {"dump", target.id(), "-f", "tree", "--via", "sh " + launcher + " {}"};
  const Outcome leaking = run_hotstack(dump + Arguments{"--hosts", "leaks,fine"});
  EXPECT_THAT(leaking.out, HasSubstr("] main\n"));
  EXPECT_THAT(leaking.err, HasSubstr("leaks: a part of the answer was lost"));

  std::remove((launcher + ".done").c_str());
  Child waiting(Arguments{kHotstack} + dump + Arguments{"--hosts", "stalls,fine"});
  ASSERT_TRUE(eventually([&] { return access((launcher + ".done").c_str(), F_OK) == 0; }));
  waiting.signal(SIGINT);
  const Outcome interrupted = waiting.finish();
  EXPECT_EQ(interrupted.status, 0);
  EXPECT_THAT(interrupted.out, HasSubstr("] main\n"));
  EXPECT_THAT(interrupted.err, ContainsRegex("stalls.* before the interrupt"));

  for (const Arguments& wrong :
       {dump, dump + Arguments{"--hosts", "a;b"}, dump + Arguments{"--hosts=-oX"},
        Arguments{"dump", target.id(), "--hosts", "a"},
        Arguments{target.id(), "-d", "0", "--via", "env"}}) {
    EXPECT_EQ(run_hotstack(wrong).status, 2) << wrong.back();
  }
}

}  // namespace
}  // namespace hotstack::test
