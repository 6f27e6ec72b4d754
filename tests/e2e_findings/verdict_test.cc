// The verdict on real processes that wait for each other, retry, or leak.
#include <gmock/gmock.h>
#include <sys/syscall.h>

#include <csignal>
#include <filesystem>

#include "apart.h"
#include "os/parse.h"
#include "scene.h"
#include "support/require.h"
#include "support/temp_dir.h"

namespace hotstack::test {
namespace {

using testing::AllOf;
using testing::ContainsRegex;
using testing::EndsWith;
using testing::HasSubstr;
using testing::Not;
using testing::StartsWith;

const std::string kTangled = HOTSTACK_BUILD_DIR "/tests/e2e_findings/tangled";

// The beginning of a script that has a server on port 5433.
const std::string kStartServer = R"(
    python3 -c 'import socket
server = socket.create_server(("127.0.0.1", 5433)); open("up", "w")
while True: server.accept()' &
    until [ -e up ]; do sleep 0.01; done
    echo ready; )";

struct Tangle {
  const char* scene;
  const char* argument;
  const char* verdict;  // a regular expression
};

void PrintTo(const Tangle& tangle, std::ostream* out) {
  *out << tangle.scene << '_' << tangle.argument;
}

class VerdictOn : public testing::TestWithParam<Tangle> {};

TEST_P(VerdictOn, NamesTheCause) {
  REQUIRE_ROOT();
  const Apart scene({kTangled, GetParam().scene, GetParam().argument});
  EXPECT_THAT(scene.verdict(), ContainsRegex(GetParam().verdict));
}

class VerdictOnLookAlike : public VerdictOn {};

TEST_P(VerdictOnLookAlike, IsNotMisled) {
  REQUIRE_ROOT();
  const Apart scene({HOTSTACK_BUILD_DIR "/tests/e2e_findings/astray", GetParam().scene});
  EXPECT_THAT(scene.verdict(), ContainsRegex(GetParam().verdict));
}

INSTANTIATE_TEST_SUITE_P(
    Scenes, VerdictOnLookAlike,
    testing::Values(
        Tangle{"barrier_one_short", "", "^Deadlock: .* at a barrier.* no thread is left"},
        Tangle{"pool_drained", "", "^Blocked: 2 threads .* from a pool that has none left"},
        Tangle{"shop_without_orders", "", "^Idle: 2 threads .* wait for work"},
        Tangle{"batch_behind_a_slow_child", "", "^Unclear: .* to read from a pipe"},
        Tangle{"port_left_alone", "", "^Unclear: main thread 1 .* sleeps"},
        Tangle{"relock_on_the_heap", "",
               "^Probable deadlock: .*store_entry .* probably holds itself"},
        Tangle{"semaphore_of_dead_child", "",
               "^Unclear: .* semaphore.* its children have all ended"},
        Tangle{"children_unreaped", "", "^Zombies: .* has [0-9]+ children that have ended"},
        Tangle{"threads_unjoined", "", "^Memory growth: .* neither joined nor detached"},
        Tangle{"spin_lock_left_set", "", "^Spinning: .*spin_lock_left_set .* as for a spin lock"},
        Tangle{"writable_for_ever", "",
               "^Spinning: .* is writable, and to which it writes nothing"},
        Tangle{"master_of_spinner", "", "^Unclear: .* its child astray .* spins in .*run_query"},
        Tangle{"master_of_sleepers", "", "^Idle: .* does not cover its 6 children; .* --children"},
        Tangle{"second_read_lock", "", "^Probable deadlock: .*second_read_lock .* holds itself"},
        Tangle{"read_past_the_file", "", "^Spinning: .*read_past_the_file .* gets SIGBUS"},
        Tangle{"read_lock_left_by_another", "", "^Blocked: .* is held for reading once"}));

INSTANTIATE_TEST_SUITE_P(
    Threads, VerdictOn,
    testing::Values(
        Tangle{"join_under_lock", "",
               "^Deadlock: .*in take_state .* waits for state_lock, held by main thread 1"},
        Tangle{"upgrade", "",
               "^Probable deadlock: .*rewrite_routes .* routes_lock for writing, which it probably "
               "holds itself for reading"},
        Tangle{"stream_against_mutex", "",
               "^Deadlock: .*print_under_state .* holds state_lock and wants (the lock of "
               "stderr|lock 0x)"},
        Tangle{"once_again", "", "^Deadlock: .*build_tables .* tables_once"},
        Tangle{
            "lost_wakeup", "",
            "^Deadlock: .*await_reply .* condition variable .reply_came., and no thread is left"},
        Tangle{
            "condition_under_lock", "",
            "^Deadlock: .*await_reply_under_state .* It holds state_lock, for which .*take_state"},
        Tangle{"consumer_gone", "",
               "^Blocked: .* in queue_push .*queue.lanes.2..has_room., for room in a queue"},
        Tangle{"await_sigterm", "", "^Unclear: "},
        Tangle{"exit_behind_thread", "",
               "^Blocked: .*join_sleeper .* inside exit for the end of thread [0-9]+ in rest"},
        Tangle{"holder_spins", "",
               "^Blocked: .* waits for state_lock, held by thread [0-9]+, which spins in "
               "hold_and_spin"}));

INSTANTIATE_TEST_SUITE_P(
    Processes, VerdictOn,
    testing::Values(
        Tangle{
            "lock_left_in_parent", "",
            "^Blocked: .* its child orphaned .* state_lock, which thread [0-9]+ held at the fork"},
        Tangle{"wait_before_reading", "",
               "^Deadlock: .* its child flooder .* in flood .* full pipe .* not being read by "
               "tangled"},
        Tangle{"inherited_flock", "",
               "^Blocked: .* the lock on /.*/job.lock, held by heir .pid [0-9]+. in rest"},
        Tangle{
            "client_of_server", "tcp",
            "^Blocked: .* 127.0.0.1:[0-9]+, served by server .* state_lock, which it holds itself"},
        Tangle{"client_of_server", "unix",
               "^Blocked: .* db.sock, served by server .* state_lock, which it holds itself"},
        Tangle{
            "client_of_server", "patient",
            "^Unclear: .* an answer from 127.0.0.1:[0-9]+, served by server .* in handle_request"},
        Tangle{"proxy_of_dead_upstream", "tcp",
               "^Blocked: .* on 30 connections, which have not been accepted by upstream"},
        Tangle{"proxy_of_dead_upstream", "unix",
               "^Blocked: .*db.sock on 30 connections, which have not been accepted by upstream"},
        Tangle{"server", "tcp",
               "^Idle: .* waits for connections on TCP 127.0.0.1:[0-9]+. Nothing is queued.$"},
        Tangle{"server", "hung",
               "^Blocked: .* in server .* sleeps. Meanwhile 1 connection to TCP .* has not been "
               "accepted"}));

INSTANTIATE_TEST_SUITE_P(
    Loops, VerdictOn,
    testing::Values(
        Tangle{"write_to_full_disk", "",
               "^Retry loop: .*write_to_full_disk .* write on /dev/full .* ENOSPC"},
        Tangle{
            "woken_by_closed_peer", "",
            "^Spinning: .*woken_by_closed_peer .* descriptor [0-9]+ .*, whose peer has closed it"},
        Tangle{"fault_for_ever", "",
               "^Spinning: .*fault_for_ever .* SIGSEGV at address 0x10 .* ignore_fault"},
        Tangle{"digest_file", "",
               "^Busy, and getting on: .* digest_file .* reads /.*/input at .* 0% through"},
        Tangle{"system_v_semaphore", "stays",
               "^Blocked: .* System V semaphore, probably held by taker"},
        Tangle{"system_v_semaphore", "ended", "^Blocked: .* System V semaphore, .* has ended"},
        Tangle{"system_v_semaphore", "job", "^Unclear: .* System V semaphore"},
        Tangle{"leak_descriptors", "",
               "^Descriptor leak: .* are for /.*/settings. .* the 1024 that ulimit -n allows"},
        Tangle{"leak_threads", "", "^Thread leak: .* wait for a signal in rest"}));

TEST(Verdict, OnALoopThatSleepsBetweenItsTriesHasTheErrno) {
  REQUIRE_ROOT();
  REQUIRE(read_file("/proc/filesystems").value_or("").find("tracefs") != std::string::npos,
          "needs tracefs");
  const Apart scene({kTangled, "connect_in_vain"});
  EXPECT_THAT(scene.verdict(),
              ContainsRegex("^Retry loop: .*connect_in_vain .* to 127.0.0.1:.* ECONNREFUSED"));
}

TEST(Verdict, OnAFaultHasTheWholeWayBackFromItsHandlerUnderOneName) {
  REQUIRE_ROOT();
  const Apart scene({kTangled, "fault_for_ever"});
  const std::string stacks = scene.hotstack({"1", "-f", "folded", "-n", "300", "-r", "300"}).out;
  EXPECT_THAT(stacks, AllOf(HasSubstr(";fault_for_ever"), Not(HasSubstr("fault_for_ever;libc"))));
}

TEST(Verdict, OnALeakDoesNotBlameWhoTouchesPagesFirst) {
  REQUIRE_ROOT();
  const Apart scene({kTangled, "leak_behind_scratch"});
  // The second is where the machine has no hardware breakpoints.
  EXPECT_THAT(
      scene.verdict({"-d", "4"}),
      ContainsRegex(
          "^Memory growth: .*(What stays .* in keep_session |need not be what keeps them)"));
}

TEST(Verdict, OnAPipeThatIsReadSlowlyIsNoAlarm) {
  REQUIRE_ROOT();
  const Apart scene({"bash", "-c", "echo ready; exec yes > >(while read -r; do sleep .05; done)"});
  EXPECT_THAT(scene.verdict({"-d", "3"}), ContainsRegex("^(Unclear|Busy)"));
}

TEST(Verdict, OnAScriptThatPollsSaysSo) {
  REQUIRE_ROOT();
  const Apart scene({"sh", "-c", "echo ready; until [ -e up ]; do sleep 1; done"});
  EXPECT_THAT(scene.verdict({"-d", "6"}),
              ContainsRegex("^Unclear: .* has run `sleep` at least . times"));
}

// A connect that blocks, one that does not, and one to a Unix socket.
TEST(Verdict, OnAScriptWhoseCommandsCannotConnectHasTheAddress) {
  REQUIRE_ROOT();
  const std::pair<std::string, std::string> tries[] = {
      {"bash -c ': </dev/tcp/127.0.0.1/5432'", "127.0.0.1:5432 .* ECONNREFUSED"},
      {kTangled + " connect_once 5433", "127.0.0.1:5433 .* ECONNREFUSED"},
      {kTangled + " connect_once db.sock", "db.sock .* ENOENT"}};
  for (const auto& [command, failure] : tries) {
    const Apart scene(
        {"sh", "-c", "echo ready; until " + command + " 2>/dev/null; do sleep 0.3; done"});
    EXPECT_THAT(scene.verdict({"-d", is_emulated() ? "12" : "4"}),
                ContainsRegex("^Retry loop: .* starts commands that call connect to " + failure));
  }
}

TEST(Verdict, OnAScriptWhoseCommandsDoConnectIsNoAlarm) {
  REQUIRE_ROOT();
  const Apart scene(
      {"sh", "-c", kStartServer + R"(while "$0" connect_once 5433; do sleep 0.3; done)", kTangled});
  EXPECT_THAT(scene.verdict({"-d", "3"}), ContainsRegex("^(Unclear|Busy)"));
}

TEST(Verdict, OnChildrenThatKeepFailingTellsHowTheyEnd) {
  REQUIRE_ROOT();
  const std::pair<std::string, std::string> loops[] = {
      {"sh -c 'kill -SEGV $$'; sleep 0.1", "^Failing children: .* died of SIGSEGV"},
      {"sh -c 'sleep 0.1; exit 127'", "^Failing children: .* exited with status 127"},
      {"sh -c 'sleep 0.2; exit 2'", "^(Unclear|Busy)"}};
  for (const auto& [command, verdict] : loops) {
    const Apart scene(
        {"sh", "-c", "ulimit -c 0; echo ready; while :; do " + command + "; done 2>&-"});
    EXPECT_THAT(scene.verdict({"-d", is_emulated() ? "9" : "3"}), ContainsRegex(verdict));
  }
}

TEST(Verdict, OnAFilterSaysWhetherItsReaderHasEnded) {
  REQUIRE_ROOT();
  const Apart left({"sh", "-c", "sleep 1000 | cat | echo ready"});
  EXPECT_THAT(left.verdict(),
              ContainsRegex("^Blocked: .* cat .* the reader of its output has ended"));
  const Apart read({"sh", "-c", "echo ready; sleep 1000 | cat | cat"});
  EXPECT_THAT(read.verdict(), StartsWith("Unclear: "));
}

TEST(Verdict, OnAChildThatBlocksItsSigtermSaysSo) {
  REQUIRE_ROOT();
  const Apart scene({"python3", "-c", R"(
import signal, subprocess
signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGTERM])
child = subprocess.Popen(["sleep", "1000"]); child.terminate(); print("ready", flush=True); child.wait())"});
  EXPECT_THAT(scene.verdict({"-d", is_emulated() ? "9" : "3"}),
              ContainsRegex("^Blocked: .* its child sleep .* The SIGTERM that was sent to sleep"));
}

TEST(Verdict, OnADeadlockThatWasSentSigtermIsStillTheDeadlock) {
  REQUIRE_ROOT();
  const Apart scene({"env", "--block-signal=TERM", kTangled, "join_under_lock"});
  kill(std::stoi(scene.id()), SIGTERM);
  EXPECT_THAT(scene.verdict({"-d", is_emulated() ? "9" : "3"}), StartsWith("Deadlock: "));
}

TEST(Verdict, OnCommandsThatConnectAtOnceBlamesNoAddressThatWorks) {
  REQUIRE_ROOT();
  const Apart scene({"sh", "-c", kStartServer + R"(while python3 -S -c "$0"; do sleep 0.3; done)",
                     R"(import socket
both = [socket.socket(type=socket.SOCK_STREAM | socket.SOCK_NONBLOCK) for _ in range(2)]
for port, one in enumerate(both, 5432): one.connect_ex(("127.0.0.1", port))
for one in both: one.getsockopt(socket.SOL_SOCKET, socket.SO_ERROR))"});
  EXPECT_THAT(scene.verdict({"-d", "3"}), Not(HasSubstr(":5433")));
}

TEST(Verdict, OnWorkThatIsTakenOneChildAtATimeIsNoAlarm) {
  REQUIRE_ROOT();
  const Apart scene({"bash", "-c", "echo ready; exec xargs -I{} timeout 0.4 sleep 0.3 < <(yes)"});
  EXPECT_THAT(scene.verdict({"-d", "3"}), ContainsRegex("^(Unclear|Busy)"));
}

TEST(Verdict, OnAScriptWithALoggerLeadsToItsOtherChild) {
  REQUIRE_ROOT();
  const Apart scene({"bash", "-c", "exec 3> >(exec cat); sleep 1000 3>&- & echo ready; wait $!"});
  EXPECT_THAT(scene.verdict(), ContainsRegex("^Unclear: .* waits for its child sleep"));
}

TEST(Verdict, OnAPollerThatOpensItsSpoolIsNoAlarm) {
  REQUIRE_ROOT();
  const Apart scene({"python3", "-c", R"(
import os, time
print("ready", flush=True)
while not os.path.exists("./paused"): os.listdir("."); time.sleep(0.3))"});
  EXPECT_THAT(scene.verdict({"-d", "3"}), StartsWith("Unclear: "));
}

TEST(Verdict, OnALookForAFileBetweenWorkIsNoAlarm) {
  REQUIRE_ROOT();
  const Apart scene({"python3", "-c", R"(import os, time
print("ready", flush=True)
while not os.path.exists("maintenance"):
    with open("metrics", "a") as log: log.write("1")
    time.sleep(0.2))"});
  EXPECT_THAT(scene.verdict({"-d", "3"}), ContainsRegex("^(Unclear|Busy)"));
}

TEST(Verdict, OnOutputThatPilesUpNamesWhoTakesNone) {
  REQUIRE_ROOT();
  REQUIRE_PROGRAM("node");
  const Apart scene({"node", "-e", R"(const sink = require("child_process").spawn("sleep", ["99"]);
setInterval(() => sink.stdin.write(Buffer.alloc(200000, 1)), 10);
setTimeout(() => console.log("ready"), 300))"});
  EXPECT_THAT(scene.verdict({"-d", "3"}),
              ContainsRegex("^(Memory growth|Blocked): .* sleep .pid [0-9]+."));
}

TEST(Verdict, OnAServerThatLeavesItsDatagramsUnreadIsNotIdle) {
  REQUIRE_ROOT();
  const Apart scene({"python3", "-c", R"(import socket
inbox = socket.socket(type=socket.SOCK_DGRAM)
inbox.bind(("127.0.0.1", 5140))
for _ in range(100): socket.socket(type=socket.SOCK_DGRAM).sendto(bytes(500), ("127.0.0.1", 5140))
admin = socket.create_server(("127.0.0.1", 5141))
print("ready", flush=True)
admin.accept())"});
  EXPECT_THAT(scene.verdict({"-d", is_emulated() ? "12" : "3"}),
              ContainsRegex("^Blocked: .* no thread reads .* UDP 127.0.0.1:5140"));
}

TEST(Verdict, FollowsAPipelineToAFifoThatNobodyOpens) {
  REQUIRE_ROOT();
  const Apart scene({"sh", "-c", "mkfifo hosts; echo ready; n=$(cat hosts | sort | wc -l)"});
  EXPECT_THAT(
      scene.verdict(),
      ContainsRegex("^Blocked: .* cat .pid .* FIFO /.*/hosts, which nobody has open for writing"));
}

TEST(Verdict, OnAThreadThatTakesCommandsFromAFifoIsNoAlarm) {
  REQUIRE_ROOT();
  const Apart scene({"python3", "-c", R"(import os, threading
os.mkfifo("commands"); threading.Thread(target=open, args=["commands"]).start()
print("ready", flush=True))"});
  EXPECT_THAT(scene.verdict(), ContainsRegex("^(Unclear|Idle): .*FIFO"));
}

// The beginning of a script that has a silent server on another machine, at 192.0.2.7:873.
const std::string kStartRemote = R"sh(
    unshare --net python3 -c '
import os, socket, time
server = socket.create_server(("", 873)); open("up", "w"); time.sleep(1000)' &
    until [ -e up ]; do sleep 0.01; done
    ip link add near type veth peer name far netns $!
    ip address add 192.0.2.1/24 dev near; ip link set near up
    nsenter -t $! --net sh -c 'ip address add 192.0.2.7/24 dev far; ip link set far up'
    exec python3 -c '
import os, socket
peer = socket.create_connection(("192.0.2.7", 873))
)sh";

TEST(Verdict, GivesASilentRemotePeersAddressQueuesAndSilence) {
  REQUIRE_ROOT();
  const Apart scene(
      {"sh", "-ec",
       kStartRemote + R"(peer.send(b"?"); print("ready", flush=True); peer.recv(1)')"});
  EXPECT_THAT(scene.verdict(), ContainsRegex("^Blocked: .* an answer from 192.0.2.7:873, which has "
                                             "been silent for [0-9.]+ s, with empty queues"));
}

TEST(Verdict, TakesNoRetransmissionForASignOfLife) {
  REQUIRE_ROOT();
  const Apart scene({"sh", "-ec", kStartRemote + R"(
os.system("ip neighbour replace 192.0.2.7 dev near lladdr 02:00:00:00:00:01 nud permanent")
print("ready", flush=True); peer.sendall(bytes(50 << 20))')"});
  EXPECT_THAT(scene.verdict({"-d", is_emulated() ? "9" : "3.6"}),
              ContainsRegex("^Blocked: .* to send to 192.0.2.7:873, which has been silent"));
}

TEST(Verdict, OnALoopThatIgnoresTheEndOfAPipeNamesIt) {
  REQUIRE_ROOT();
  for (const char* poller : {"poll", "epoll"}) {
    const Apart scene({"python3", "-c", R"(import os, select, sys
ours, theirs = os.pipe(); os.close(theirs)
poller = getattr(select, sys.argv[1])(); poller.register(ours, select.POLLIN)
print("ready", flush=True)
while True: poller.poll())",
                       poller});
    EXPECT_THAT(scene.verdict(), ContainsRegex("^Spinning: .*pipe:.*whose peer has closed it"));
  }
}

TEST(Verdict, OnAStaleLockFileIsNotMisledByLooksIntoIt) {
  REQUIRE_ROOT();
  const Apart scene({"python3", "-c", R"(import os, time
with open(b"./job.lock", "w") as lock: lock.write("4711")
print("ready", flush=True)
while True:
    try: os.open(b"./job.lock", os.O_CREAT | os.O_EXCL | os.O_WRONLY)
    except FileExistsError: lock = os.open(b"./job.lock", os.O_RDONLY); os.read(lock, 9); os.close(lock)
    time.sleep(0.1))"});
  EXPECT_THAT(scene.verdict({"-d", is_emulated() ? "9" : "3"}),
              ContainsRegex("^Retry loop: .*job.lock .* EEXIST"));
}

TEST(Verdict, OnASessionThatWaitsForALockNamesOneThatKeepsItsLocks) {
  REQUIRE_ROOT();
  const Apart scene({"perl", "-e", R"(
for ("shop [local] idle", "mail [local] idle in transaction", "shop [local] idle in transaction") {
  if (!fork) { $0 = "postgres: app $_"; sleep }
}
if (!fork) { $0 = "postgres: app shop [local] UPDATE waiting"; $| = 1; print "ready\n"; sleep }
wait)"});
  EXPECT_THAT(scene.verdict({"-d", is_emulated() ? "9" : "3"}),
              ContainsRegex("^Blocked: .*UPDATE waiting.* perhaps held by .*shop .local. idle in"));
}

TEST(Verdict, OnAPromptThatMayNotBeSeenIsNotIdle) {
  REQUIRE_ROOT();
  const std::string ask = R"(import os, subprocess, sys
terminal = os.openpty()[1]
output = terminal if sys.argv[1] == "seen" else open("log", "w")
child = subprocess.Popen(["sh", "-c", "read yes"], stdin=terminal, stdout=output, stderr=output)
print("ready", flush=True); child.wait())";
  EXPECT_THAT(Apart({"python3", "-c", ask, "hidden"}).verdict(),
              ContainsRegex("^Unclear: .* its child sh .* though its output goes elsewhere"));
  EXPECT_THAT(Apart({"python3", "-c", ask, "seen"}).verdict(), StartsWith("Idle: "));
}

TEST(Following, ReachesIntoAContainerFromTheHost) {
  REQUIRE_ROOT();
  const Apart scene({kTangled, "client_of_server", "unix"});
  EXPECT_THAT(verdict_in(report_of({"-d", "2", scene.id()})),
              ContainsRegex("db.sock, served by server .* in take_state .* holds itself"));
}

TEST(Following, AddsNoSampleAndStopsNothingAndIsSaved) {
  REQUIRE_ROOT();
  const Apart scene({"sh", "-c", kTangled + " holder_spins; true"});
  const std::string saved = scene.folder() / "saved.json";
  const std::string folded = scene.folder() / "stacks.folded";
  const std::string report =
      scene.hotstack({"-d", "2", "1", "-o", "-", "-o", saved, "-o", folded}).out;
  EXPECT_THAT(report,
              AllOf(ContainsRegex("^Blocked: sh .* its child tangled .* spins in hold_and_spin"),
                    HasSubstr("No thread was stopped.")));
  EXPECT_THAT(read_file(folded).value_or("hold_and_spin"), Not(HasSubstr("hold_and_spin")));
  EXPECT_EQ(report_of({"report", saved}), report);
  EXPECT_EQ(run({"jq", "-r", ".verdict | .state + \" \" + .text", saved}).out,
            "trouble " + verdict_in(report) + "\n");
}

TEST(Following, CanBeTurnedOff) {
  REQUIRE_ROOT();
  const Apart scene({kTangled, "inherited_flock"});
  const Outcome outcome = scene.hotstack({"-d", "2", "--no-follow", "-f", "json", "1"});
  EXPECT_THAT(outcome.out, AllOf(HasSubstr("waits for the lock on /"), Not(HasSubstr("\"heir\""))));
}

TEST(Following, SaysWhatItMayNotSee) {
  REQUIRE_ROOT();
  const Apart scene({"sh", "-c",
                     "chmod 777 .; exec 9>job.lock; flock 9; chmod 666 job.lock; echo ready; "
                     "setpriv --reuid 65534 --clear-groups flock job.lock true 9>&-"});
  // A copy, since the build may be where that user cannot go.
  std::filesystem::copy(kHotstack, scene.folder() / "hotstack");
  const std::string children = "/proc/" + scene.id() + "/task/" + scene.id() + "/children";
  std::string waiter;
  ASSERT_TRUE(eventually([&] {
    waiter = trim(read_file(children).value_or(""));
    return read_file("/proc/" + waiter + "/syscall")
        .value_or("")
        .starts_with(std::to_string(SYS_flock) + " ");
  }));
  const Outcome outcome =
      run({"nsenter", "-t", scene.id(), "--pid", "--mount", "setpriv", "--reuid", "65534",
           "--clear-groups", "--inh-caps=+sys_ptrace", "--ambient-caps=+sys_ptrace",
           scene.folder() / "hotstack", "-d", "2", "--name", "flock"});
  EXPECT_THAT(verdict_in(outcome.out),
              EndsWith("job.lock, held by a process that hotstack cannot see."))
      << outcome.err;
}

TEST(Verdict, OfADumpGoesAsFarAsOneSnapshotDoes) {
  REQUIRE_ROOT();
  const Apart cycle({kTangled, "wait_before_reading"});
  ASSERT_TRUE(await_sleepers(cycle.id(), SYS_wait4, 1));
  const std::string child(
      trim(read_file("/proc/" + cycle.id() + "/task/" + cycle.id() + "/children").value_or("")));
  ASSERT_TRUE(await_sleepers(child, SYS_write, 1));
  EXPECT_THAT(cycle.verdict({"dump"}),
              testing::AnyOf(ContainsRegex("^Possible deadlock: .* flooder .* full pipe"),
                             // Following has a deadline, which a loaded machine can miss.
                             ContainsRegex("^Unclear: .* its child flooder")));
  const Apart chain({kTangled, "inherited_flock"});
  ASSERT_TRUE(await_sleepers(chain.id(), SYS_flock, 1));
  EXPECT_THAT(chain.verdict({"dump"}),
              ContainsRegex("^Unclear: .*job.lock.* (One snapshot|shows what that one does)"));
}

TEST(Verdict, OfACoreFindsItsDeadlock) {
  REQUIRE_PROGRAM("gdb");
  const TempDir folder;
  const Scene scene("deadlock");
  ASSERT_TRUE(await_sleepers(scene.id(), SYS_futex, 2));
  ASSERT_EQ(run({"gdb", "-batch", "-p", scene.id(), "-ex", "gcore " + folder / "core"}).status, 0);
  EXPECT_THAT(verdict_in(report_of({"dump", "--core", folder / "core"})),
              ContainsRegex("^Deadlock: .* holds accounts and wants ledger"));
}

TEST(Verdict, IsAlsoTheLastThingOnATerminal) {
  const Scene scene("relock");
  const std::string screen =
      run({"script", "-qc",
           "stty cols 500; NO_COLOR=1 " + kHotstack + " -d 1.2 " + scene.id() + " 2>/dev/null",
           "/dev/null"})
          .out;
  const std::string first = screen.substr(0, screen.find('\n') + 1);
  EXPECT_THAT(first, StartsWith("Deadlock: "));
  EXPECT_THAT(screen.substr(first.size()), EndsWith(first));
}

}  // namespace
}  // namespace hotstack::test
