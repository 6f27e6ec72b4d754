// What tests/e2e_findings cannot bring about on every machine, from the text that the kernel gives.
#include <gmock/gmock.h>
#include <pthread.h>
#include <sys/file.h>
#include <sys/syscall.h>

#include <random>

#include "facts/mutexes.h"
#include "facts/objects.h"
#include "facts/process_watch.h"
#include "facts/resources.h"
#include "facts/title.h"
#include "facts/variables.h"
#include "os/parse.h"
#include "os/proc/foreign_cgroups.h"
#include "os/proc/mounts.h"
#include "support/child.h"
#include "support/temp_dir.h"

namespace hotstack::test {
namespace {

using namespace std::string_view_literals;
using testing::ElementsAre;
using testing::Pair;
using testing::UnorderedElementsAre;

std::optional<pid_t> owner_in(const void* mutex) {
  const AddressRange range = mutex_range(reinterpret_cast<uint64_t>(mutex));
  return mutex_owner(reinterpret_cast<uint64_t>(mutex),
                     {reinterpret_cast<const char*>(range.start.value), range.size()});
}

TEST(Facts, MutexOwnerIsReadFromGlibcsLayout) {
  struct {
    uint64_t before = 0;
    pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
  } held;
  EXPECT_EQ(owner_in(&held.mutex), std::nullopt);
  pthread_mutex_lock(&held.mutex);
  EXPECT_EQ(owner_in(&held.mutex), gettid());
  pthread_mutex_unlock(&held.mutex);
}

TEST(Facts, LocksThatRecordNoOwnerGetNone) {
  const uint32_t musl_normal[] = {0, 0x80000010, 1, 0, 0, 0};
  const uint32_t musl_recursive[] = {1, 0x80000010, 1, 0, 0, 0};
  const uint32_t musl_robust[] = {4, 0x80000010, 1, 0, 0, 0};
  const uint32_t malloc_arena[] = {0, 2, 2, 1, 0, 0};
  const uint32_t stdio_lock[] = {0, 2, 1, 0x1006c0, 0x7f3a, 0};
  EXPECT_EQ(owner_in(musl_normal + 1), std::nullopt);
  EXPECT_EQ(owner_in(musl_recursive + 1), 16);
  EXPECT_EQ(owner_in(musl_robust + 1), 16);
  EXPECT_EQ(owner_in(malloc_arena + 1), std::nullopt);
  EXPECT_EQ(owner_in(stdio_lock + 1), std::nullopt);
}

TEST(Facts, CgroupV2LimitsAreFoundAtEveryLevel) {
  const TempDir root;
  for (const char* folder : {"", "pod/", "pod/app/"})
    root.write(folder + std::string("cgroup.procs"), "");
  root.write("pod/memory.max", "1000\n");
  root.write("pod/memory.current", "990\n");
  root.write("pod/memory.stat", "anon 600\nfile 390\ninactive_file 200\nactive_file 100\n");
  root.write("pod/cpu.max", "50000 100000\n");
  root.write("pod/app/cpu.max", "max 100000\n");
  root.write("pod/app/memory.max", "max\n");
  root.write("pod/app/pids.max", "64\n");
  root.write("pod/app/pids.current", "9\n");
  const CgroupLimits found = read_cgroup_limits({{"", "/pod/app"}}, {{"", "/", root.path()}});
  EXPECT_THAT(found.limits, ElementsAre(Limit{Resource::memory, {}, 690, 1000, "/pod"},
                                        Limit{Resource::threads, {}, 9, 64, "/pod/app"},
                                        Limit{Resource::cpu, {}, 0, 500, "/pod"}));
  EXPECT_EQ(found.cpu_stat, root / "pod/cpu.stat");
}

TEST(Facts, LimitsInAnotherCgroupNamespaceAreReadThroughAMountOfThatOneOnly) {
  const TempDir root;
  for (const std::string folder : {"ours/", "theirs/", "web/"}) {
    root.write(folder + "cgroup.procs", "");
    root.write(folder + "pids.max", folder == "theirs/" ? "64\n" : "1\n");
    root.write(folder + "pids.current", "9\n");
  }
  const CgroupMount ours{"", "/", root / "ours"};
  EXPECT_THAT(read_cgroup_limits({{"", "/../web"}}, {ours}).limits, ElementsAre());
  EXPECT_THAT(
      read_cgroup_limits({{"", "/../web"}}, {ours, {"", "/../web", root / "theirs"}}).limits,
      ElementsAre(Limit{Resource::threads, {}, 9, 64, "/../web"}));
}

TEST(Facts, ATargetsCgroupMountIsNotReadIfSomethingCoversAPartOfIt) {
  const std::string mounts =
      "8 7 0:5 / /sys rw - sysfs sysfs rw\n"
      "9 8 0:6 /../web /sys/fs/cgroup rw - cgroup2 cgroup rw\n";
  EXPECT_THAT(bare_cgroup_mounts(mounts), ElementsAre(testing::Field(&Mount::id, 9)));
  EXPECT_THAT(bare_cgroup_mounts(mounts + "10 9 0:7 /x /sys/fs/cgroup/pids.max rw - fuse x rw\n"),
              ElementsAre());
}

TEST(Facts, OnlyListedVariablesAreKept) {
  EXPECT_THAT(
      allowed_variables("TOKEN=x\0PMI_RANK=3\0PMI_RANK_KEY=y\0=\0PMI_RANK SLURM_PROCID=z\0"sv),
      ElementsAre(Variable{"PMI_RANK", "3"}));
}

TEST(Facts, SocketsAreNamedByTheirAddresses) {
  const auto names = [](std::string_view table, std::string_view text) {
    std::map<uint64_t, std::string> found;
    for (const Socket& socket : parse_socket_table(table, text))
      found[socket.inode] = SocketTable().name(socket);
    return found;
  };
  EXPECT_THAT(names("tcp6",
                    "  sl  local_address remote_address st\n"
                    "   0: 00000000000000000000000001000000:1F90 "
                    "00000000000000000000000000000000:0000 0A 0:0 00:0 0 0 0 77 1\n"
                    "   1: 0000000000000000FFFF00000100007F:1F90 "
                    "0000000000000000FFFF00000700000A:0369 01 0:0 00:0 0 0 0 78 1\n"),
              UnorderedElementsAre(Pair(77, "TCP [::1]:8080"),
                                   Pair(78, "TCP 127.0.0.1:8080 to 10.0.0.7:873")));
  EXPECT_THAT(names("unix",
                    "0: 00000002 00000000 00010000 0001 01 81 /run/my db.sock\n"
                    "0: 00000003 00000000 00000000 0001 03 82\n"),
              UnorderedElementsAre(Pair(81, "Unix /run/my db.sock"), Pair(82, "")));
}

TEST(Facts, OnlyARewrittenTitleIsShownAndNoArgumentInIt) {
  EXPECT_EQ(rewritten_title("postgres: app shop [local] UPDATE waiting\0\0\0"sv),
            "postgres: app shop [local] UPDATE waiting");
  EXPECT_EQ(rewritten_title("sidekiq 7.1 app [0 of 5 busy]  \0"sv),
            "sidekiq 7.1 app [0 of 5 busy]");
  EXPECT_EQ(rewritten_title("nginx: master process /usr/sbin/nginx -g secret\0"sv),
            "nginx: master process …");
  for (const char* rest : {"id=secret", "app:hunter2@db1", "Token abc123"}) {
    EXPECT_EQ(rewritten_title(std::string("worker: queue ") + rest), "worker: queue …");
  }
  for (const std::string_view arguments :
       {"mysql\0-psecret\0"sv, "odd:\0secret\0"sv, "chrome --token secret\0"sv, "joined secret\0"sv,
        "odd: --secret\0"sv, ""sv}) {
    EXPECT_EQ(rewritten_title(arguments), "") << arguments;
  }
}

TEST(Facts, ParsersTakeDamagedText) {
  std::mt19937 random(7);
  for (const char* table : {"net/tcp", "net/unix", "mountinfo", "environ"}) {
    const std::string whole =
        read_file(std::string("/proc/self/") + table).value_or("").substr(0, 2000);
    for (int round = 0; round < 200 && !whole.empty(); ++round) {
      std::string text = whole.substr(0, random() % whole.size() + 1);
      for (int i = 0; i < 20; ++i) text[random() % text.size()] = ": \n0\\-\xff"[random() % 8];
      const auto lines = static_cast<size_t>(std::ranges::count(text, '\n')) + 1;
      EXPECT_LE(parse_socket_table(base_name(table), text).size(), lines);
      EXPECT_LE(parse_mounts(text).size(), lines);
      EXPECT_LE(allowed_variables(text).size(), 12);
    }
  }
}

TEST(Facts, FileThatAThreadWaitsOnComesWithItsMount) {
  const TempDir folder;
  const std::string path = folder.write("held", "");
  const auto held = Fd::open(path);
  ASSERT_EQ(flock(held->get(), LOCK_EX), 0);
  const Child waiter({"flock", path, "true"});
  ProcessAccess access(waiter.pid(), std::move(*ProcDir::open(waiter.pid())));
  std::optional<ProcSyscall> call;
  ASSERT_TRUE(eventually([&] {
    call = sleeping_call(access.dir(), waiter.pid());
    return call && call->number == SYS_flock;
  }));
  const SeenWait seen{waiter.pid(), {}, {"flock", call->arguments}};
  const std::vector<WaitObject> objects = ObjectFinder().find(access, {&seen, 1}, {});
  ASSERT_EQ(objects.size(), 1);
  EXPECT_EQ(objects[0].name, path);
  EXPECT_THAT(run({"findmnt", "-rno", "TARGET,FSTYPE", "-T", path}).out,
              testing::EndsWith(objects[0].mount + " " + objects[0].filesystem + "\n"));
}

TEST(Watch, AnExecOfTheSameProgramBringsItsOwnRank) {
  Child child({"env", "-i", "PMI_RANK=7", "/bin/sh", "-c",
               "echo ready; read _; PMI_RANK=2 exec /bin/sh -c 'echo ready; read _'"});
  child.await();
  const auto watch = std::make_shared<ProcessWatch>(
      std::make_shared<ProcessAccess>(child.pid(), std::move(*ProcDir::open(child.pid()))),
      Clock::now());
  const auto environment = [&] {
    return watch->read_facts(ProcessWatch::Depth::whole).value_or(ProcessFacts{}).environment;
  };
  EXPECT_THAT(environment(), testing::Contains(Variable{"PMI_RANK", "7"}));
  child.send("\n");
  child.await();
  EXPECT_THAT(environment(), testing::Contains(Variable{"PMI_RANK", "2"}));
}

}  // namespace
}  // namespace hotstack::test
