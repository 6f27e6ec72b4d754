// The verdict on short scripts, each beside a healthy one that looks much like it.
#include <gmock/gmock.h>

#include "apart.h"

namespace hotstack::test {
namespace {

struct Script {
  const char* name;
  const char* interpreter;
  const char* text;     // it prints `ready`
  const char* verdict;  // a regular expression
};

void PrintTo(const Script& script, std::ostream* out) { *out << script.name; }

class VerdictOnScript : public testing::TestWithParam<Script> {};

TEST_P(VerdictOnScript, IsAsItsAuthorWouldSay) {
  REQUIRE_ROOT();
  const std::string interpreter = GetParam().interpreter;
  REQUIRE_PROGRAM(interpreter);
  const Apart scene(
      {interpreter, interpreter == "node" || interpreter == "ruby" ? "-e" : "-c", GetParam().text});
  EXPECT_THAT(scene.verdict({"-d", is_emulated() ? "9" : "3"}),
              testing::ContainsRegex(GetParam().verdict));
}

INSTANTIATE_TEST_SUITE_P(
    Children, VerdictOnScript,
    testing::Values(
        Script{"wait_for_own_logger", "bash",
               "mkfifo log; tee <log >/dev/null & echo ready; exec >log; wait",
               "^Deadlock: .* its child tee .* FIFO /.*/log, to be written by bash"},
        Script{"fifo_for_commands", "bash",
               "mkfifo in; exec 3<>in; cat <in 3>&- & echo ready; wait", "^Unclear: "},
        Script{"filter_ignores_broken_pipe", "bash",
               "trap '' PIPE; echo ready; tr -dc a-z </dev/urandom | fold -w 32 | head -n 1",
               "^Blocked: .* its child fold .* EPIPE"},
        Script{"grandchild_reads_open_input", "ruby", R"(require "open3"
Open3.popen2e("sh", "-c", "cat >/dev/null; echo built") { |_, out| puts "ready"; $stdout.flush; out.read })",
               "^(Blocked|Deadlock): .* its child cat .* ruby"},
        Script{"spinner_shares_a_file_with_its_reader", "python3", R"(import os, time
open("input", "wb").truncate(1 << 30)
source = os.open("input", os.O_RDONLY)
def read_on():
    while os.read(source, 1 << 16): time.sleep(0.02)
if os.fork() == 0:
    if os.fork() == 0: read_on()
    while True: pass
print("ready", flush=True); os.close(source); os.wait())",
               "^Blocked: .* its child python3 .* spins"},
        Script{"consumers_have_died", "python3", R"(import multiprocessing, os
tasks = multiprocessing.JoinableQueue(); tasks.put(1)
multiprocessing.Process(target=lambda: os._exit(tasks.get())).start()
print("ready", flush=True); tasks.join())",
               "^Blocked: .*JoinableQueue.join.* its children have all ended"},
        Script{"subscriber_of_a_quiet_broker", "python3", R"(import os, socket, time
server = socket.create_server(("127.0.0.1", 5000))
if os.fork() == 0: client = server.accept()[0]; client.send(client.recv(9)); time.sleep(600)
server.close(); broker = socket.create_connection(("127.0.0.1", 5000)); broker.send(b"SUB")
broker.recv(9); print("ready", flush=True); broker.recv(9))",
               "^Unclear: "},
        Script{"script_runs_a_long_command", "node",
               R"(setTimeout(function build() {
console.log("ready"); require("child_process").execSync("sleep 600", {stdio: "inherit"}); }))",
               "^Unclear: .* its child"},
        Script{"semaphore_limits_commands", "python3",
               R"(import concurrent.futures, subprocess, threading
slots = threading.Semaphore(1)
def pack(_):
    with slots: subprocess.run("yes | wc", shell=True)
print("ready", flush=True); list(concurrent.futures.ThreadPoolExecutor(3).map(pack, range(9))))",
               "^(Busy|Unclear)"},
        Script{"filter_without_file", "python3", R"(import os, pty
keyboard, terminal = pty.openpty(); os.set_inheritable(keyboard, True); os.dup2(terminal, 0)
print("ready", flush=True); os.dup2(terminal, 2)
os.execlp("bash", "bash", "-c", "port=$(grep ^port $unset); echo $port"))",
               "^Blocked: .* grep .* the terminal .*, as a filter does that is given no file"},
        Script{"question_to_the_user", "python3", R"(import os, pty
keyboard, terminal = pty.openpty(); os.set_inheritable(keyboard, True); os.dup2(terminal, 0)
print("ready", flush=True); os.dup2(terminal, 2)
os.execlp("bash", "bash", "-c", "key=$(head -n 1); echo $key"))",
               "^Idle: "},
        Script{"own_end_left_open", "python3", R"(import multiprocessing, os, signal, threading
ours, theirs = multiprocessing.Pipe(); multiprocessing.Process(target=os._exit, args=[9]).start()
threading.Thread(target=signal.pause).start()
print("ready", flush=True); ours.recv())",
               "^Blocked: .* only it has open itself, since its child has ended"},
        Script{"input_left_open", "node",
               R"(require("child_process").execFile("sort", () => {}); console.log("ready"))",
               "^Blocked: .* sort .* waits for more input, .* kept open by node"},
        Script{"helper_of_a_watcher", "node",
               R"(require("child_process").execFile("sort", () => {});
require("fs").watch(".", () => {}); console.log("ready"))",
               "^Unclear: "}));

INSTANTIATE_TEST_SUITE_P(
    Libraries, VerdictOnScript,
    testing::Values(
        Script{"pattern_backtracks", "python3", R"re(import re
print("ready", flush=True); re.match("(a+)*$", "a" * 60 + "!"))re",
               "^Spinning: .* a regular expression, which may backtrack"},
        Script{"search_meets_a_fifo", "python3", R"(import os
def search_folder(): os.mkfifo("pipe"); print("ready", flush=True); open("pipe")
search_folder())",
               "^Blocked: .* in search_folder .* to open the FIFO .*pipe"},
        Script{"takes_commands_from_a_fifo", "python3", R"(import os
def next_command(): os.mkfifo("pipe"); print("ready", flush=True); open("pipe")
next_command())",
               "^Unclear: "},
        Script{"maps_and_keeps", "python3", R"(import mmap, resource, time
resource.setrlimit(resource.RLIMIT_AS, (8 << 30, 8 << 30))
kept = []; print("ready", flush=True)
while True: kept.append(mmap.mmap(-1, 1 << 20)); time.sleep(0.02))",
               "^Mapping leak: the address space of .*python3"},
        Script{"maps_with_room_to_spare", "python3", R"(import mmap, time
kept = []; print("ready", flush=True)
while True: kept.append(mmap.mmap(-1, 1 << 20)); time.sleep(0.02))",
               "^Unclear: "},
        Script{"deadline_is_past", "python3", R"(import ctypes
libc, semaphore, past = ctypes.CDLL(None), ctypes.create_string_buffer(32), (ctypes.c_long * 2)(5)
print("ready", flush=True)
while True: libc.sem_timedwait(semaphore, past))",
               "^Spinning: .* the deadline lies in the past"},
        Script{
            "watches_for_a_file", "node",
            R"(require("fs").watchFile(".env", {interval: 100}, () => {}); console.log("ready"))",
            "^Unclear: "},
        Script{"message_queue_is_full", "sh", R"(exec unshare --ipc perl -e '$| = 1;
$queue = msgget(0, 0600); print "ready\n"; msgsnd($queue, pack("l! a999", 1, ""), 0) while 1')",
               "^Blocked: .* to send to a full message queue"}));

INSTANTIATE_TEST_SUITE_P(
    Loops, VerdictOnScript,
    testing::Values(
        Script{"result_from_own_loop", "python3", R"(import asyncio
async def handle():
    print("ready", flush=True)
    asyncio.run_coroutine_threadsafe(asyncio.sleep(0), asyncio.get_running_loop()).result()
asyncio.run(handle()))",
               "^Deadlock: .* in handle .* Future, inside a callback of its event loop"},
        Script{"permits_lost", "python3", R"(import asyncio
async def crawl():
    slots = asyncio.Semaphore(1)
    async def fetch(): await slots.acquire()
    print("ready", flush=True)
    await asyncio.gather(fetch(), fetch(), fetch())
asyncio.run(crawl()))",
               "^Blocked: .*fetch .* a Semaphore that no task is left to release"},
        Script{"permit_in_use", "python3", R"(import asyncio
async def crawl():
    slots = asyncio.Semaphore(1)
    async def fetch(): await slots.acquire(); await asyncio.sleep(99)
    print("ready", flush=True)
    await asyncio.gather(fetch(), fetch(), fetch())
asyncio.run(crawl()))",
               "^Unclear: "},
        Script{"pool_taken", "node", R"(require("child_process").execSync("mkfifo events");
for (let i = 0; i < 4; i++) require("fs").readFile("events", () => {});
console.log("ready"))",
               "^Blocked: .*events.* all 4 threads of libuv's pool are taken"},
        Script{"worker_awaits_jobs", "node", R"js(new (require("worker_threads").Worker)(
"Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0)", {eval: true})
.on("online", () => console.log("ready"));
require("net").createServer().listen(5000, "127.0.0.1"))js",
               "^Idle: "},
        Script{"counter_never_read", "python3", R"(import os, select
poller = select.epoll(); poller.register(os.eventfd(1), select.EPOLLIN)
print("ready", flush=True)
while True: poller.poll())",
               "^Spinning: .*eventfd.*, which is ready, and which it does not read"},
        Script{"looks_for_a_pause_between_jobs", "python3", R"(import os, time
done = open("done", "w", buffering=1); print("ready", flush=True)
while not os.path.exists("./pause"): print("job", file=done); time.sleep(0.01))",
               "^(Unclear|Busy)"}));

INSTANTIATE_TEST_SUITE_P(
    Threads, VerdictOnScript,
    testing::Values(
        Script{"stop_joins_a_reader", "python3", R"(import socket, threading
server = socket.create_server(("127.0.0.1", 5000))
reader = threading.Thread(target=server.accept); reader.start()
def shutdown(): print("ready", flush=True); reader.join()
shutdown())",
               "^Blocked: .* in shutdown .* the end of .* for a connection"},
        Script{"exit_joins_an_empty_loop", "python3", R"(import asyncio, threading
threading.Thread(target=asyncio.new_event_loop().run_forever).start(); print("ready", flush=True))",
               "^Blocked: .* inside exit for the end of .* for events"},
        Script{"script_leaves_it_to_a_loop", "python3", R"(import asyncio, threading
loop = asyncio.new_event_loop(); loop.call_later(600, print)
threading.Thread(target=loop.run_forever).start(); print("ready", flush=True))",
               "^Unclear: "},
        Script{"holder_waits_for_a_state", "ruby",
               R"(lock, inner, changed = Mutex.new, Mutex.new, ConditionVariable.new
define_method(:start_exclusive) { inner.synchronize { changed.wait(inner) } }
def perform(lock) = lock.synchronize { start_exclusive }
2.times { Thread.new { perform(lock) } }
puts "ready"; $stdout.flush; sleep 600)",
               "^Blocked: .* for a Mutex .* on a ConditionVariable"},
        Script{"worker_feeds_a_writer", "sh", R"(exec perl -Mthreads -MThread::Queue -e '$| = 1;
$q = Thread::Queue->new; print "ready\n"; open $out, ">sums"; $out->autoflush;
async { for (;;) { $sum += $_ for 1 .. 1e6; $q->enqueue("the sum is $sum") } };
print $out $q->dequeue, "\n" while 1')",
               "^Busy, and getting on: "},
        Script{"timer_feeds_a_writer", "sh", R"(exec perl -Mthreads -MThread::Queue -e '$| = 1;
$q = Thread::Queue->new; print "ready\n"; open $out, ">log"; $out->autoflush;
async { 1 while 1 }; async { for (;;) { select undef, undef, undef, .1; $q->enqueue("still alive") } };
print $out $q->dequeue, "\n" while 1')",
               "^Spinning: "},
        Script{"semaphore_is_a_lock", "python3", R"(import ctypes
libc, semaphore = ctypes.CDLL(None), ctypes.create_string_buffer(32); libc.sem_init(semaphore, 1, 0)
def lock_cache(): print("ready", flush=True); libc.sem_wait(semaphore)
lock_cache())",
               "^Blocked: .* in lock_cache .* on a semaphore"},
        Script{"workers_are_gone", "python3", R"(import queue
jobs = queue.Queue(); jobs.put(1); print("ready", flush=True); jobs.join())",
               "^Deadlock: .* the last task_done of a Queue"},
        Script{"waits_to_be_interrupted", "python3", R"(import threading
print("ready", flush=True); threading.Event().wait())",
               "^Unclear: "},
        Script{"main_joins_its_server", "python3", R"(import socket, threading
server = socket.create_server(("127.0.0.1", 5000))
reader = threading.Thread(target=server.accept); reader.start()
def wait_for_shutdown(): print("ready", flush=True); reader.join()
wait_for_shutdown())",
               "^Idle: "},
        Script{"main_waits_beside_a_server", "python3", R"(import socket, socketserver, threading
threading.Thread(target=socket.create_server(("127.0.0.1", 5000)).accept).start()
unstarted = socketserver.TCPServer(("127.0.0.1", 0), None, bind_and_activate=False)
def reload(): print("ready", flush=True); unstarted.shutdown()
reload())",
               "^Unclear: main thread 1 in reload .* an Event inside BaseServer.shutdown"},
        Script{"name_server_is_silent", "python3", R"(import os, socket
open("resolv.conf", "w").write("nameserver 127.0.0.1\noptions timeout:30\n")
os.system("mount --bind resolv.conf /etc/resolv.conf")
server = socket.socket(type=socket.SOCK_DGRAM); server.bind(("127.0.0.1", 53))
def resolve(): print("ready", flush=True); socket.getaddrinfo("db.example.test", 1)
resolve())",
               "^Blocked: .* in resolve .* the name server 127.0.0.1:53"}));

TEST(VerdictOnPile, NamesWhoMakesIt) {
  REQUIRE_ROOT();
  REQUIRE(read_file("/proc/filesystems").value_or("").find("tracefs") != std::string::npos,
          "needs tracefs");
  for (const auto& [scene, verdict] :
       {std::pair{"leak_descriptors", "the new ones are opened in open_settings"},
        {"leak_duplicates", "the new ones are opened in save_log"},
        {"leak_threads", "they are started in start"}}) {
    EXPECT_THAT(Apart({HOTSTACK_BUILD_DIR "/tests/e2e_findings/tangled", scene}).verdict(),
                testing::HasSubstr(verdict));
  }
}

}  // namespace
}  // namespace hotstack::test
