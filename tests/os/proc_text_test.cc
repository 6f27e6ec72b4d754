#include "os/proc/proc_text.h"

#include <gmock/gmock.h>
#include <sys/prctl.h>
#include <unistd.h>

#include <random>
#include <thread>

#include "os/fd.h"
#include "os/proc/cgroup.h"

namespace hotstack::test {
namespace {

using testing::ElementsAre;

TEST(ProcText, AThreadsNameCannotShiftTheFields) {
  const std::string name = ") R 1 (\n\\n";
  std::thread([&] {
    prctl(PR_SET_NAME, name.c_str());
    const auto stat = parse_stat(*read_file("/proc/thread-self/stat"));
    const auto status = parse_status(*read_file("/proc/thread-self/status"));
    ASSERT_TRUE(stat && status);
    EXPECT_EQ(stat->name, name);
    EXPECT_EQ(stat->parent, getppid());
    EXPECT_EQ(status->name, name);
    EXPECT_EQ(status->process, getpid());
    EXPECT_TRUE(status->preemptions);
  }).join();
}

TEST(ProcText, SyscallHasThreeForms) {
  EXPECT_TRUE(parse_syscall("running\n")->running);
  const auto fault = parse_syscall("-1 0x7ffc10 0x401000\n");
  EXPECT_EQ(fault->number, -1);
  EXPECT_EQ(fault->pc, Address{0x401000});
  const auto call = parse_syscall("202 0x1 0x2 0x3 0x4 0x5 0x6 0x7ffc10 0x401000\n");
  EXPECT_THAT(call->arguments, ElementsAre(1, 2, 3, 4, 5, 6));
  EXPECT_EQ(call->sp, Address{0x7ffc10});
  EXPECT_FALSE(parse_syscall("202 0x1 0x2\n"));
}

TEST(ProcText, MapsKeepOddPaths) {
  const auto mappings = parse_maps(
      "1000-2000 r-xp 00003000 fd:01 77     /a b\\012c (deleted)\n"
      "no mapping\n"
      "3000-4000 ---p 00000000 00:00 0 \n");
  ASSERT_EQ(mappings.size(), 2U);
  EXPECT_EQ(mappings[0].path, "/a b\nc");
  EXPECT_TRUE(mappings[0].deleted && mappings[0].executable);
  EXPECT_EQ(mappings[0].offset, 0x3000U);
  EXPECT_FALSE(mappings[1].readable);
}

std::string damaged(std::string text, std::mt19937& random) {
  const std::array<std::string, 9> pieces = {
      "\n", " ", ")", "(", "-", ":", "\\", "99999999999999999999", std::string(1, '\0')};
  for (unsigned changes = 1 + random() % 4; changes > 0 && !text.empty(); --changes) {
    const size_t at = random() % text.size();
    const unsigned kind = random() % 5;
    if (kind == 0) text[at] = static_cast<char>(random());
    if (kind == 1) text.erase(at, random() % 40);
    if (kind == 2) text.insert(at, pieces[random() % pieces.size()]);
    if (kind == 3) text.insert(at, text.substr(random() % text.size(), random() % 200));
    if (kind == 4) text.resize(at);
  }
  return text;
}

// Each parser gets each file, since a hostile mount can put anything anywhere.
TEST(ProcText, DamagedFilesGiveNothingOrSomethingSound) {
  std::vector<std::string> files = {"[<0>] do_wait+0x1c/0x90\n[<0>] fuse_flush+0x9/0x20 [fuse]\n"};
  for (const std::string name : {"stat", "status", "schedstat", "syscall", "maps", "cgroup"}) {
    files.push_back(read_file("/proc/self/" + name).value_or("").substr(0, 1500));
  }
  std::mt19937 random(1);
  size_t accepted = 0;
  for (int round = 0; round < 10000; ++round) {
    const std::string text = damaged(files[round % files.size()], random);
    if (const auto stat = parse_stat(text)) {
      ++accepted;
      ASSERT_GE(stat->user_time + stat->system_time, Nanos{}) << text;
      ASSERT_GE(stat->cpu, 0) << text;
    }
    if (const auto schedstat = parse_schedstat(text)) {
      ASSERT_GE(schedstat->cpu_time, Nanos{}) << text;
    }
    Address end;
    for (const Mapping& mapping : parse_maps(text)) {
      ASSERT_TRUE(end <= mapping.range.start && mapping.range.start < mapping.range.end) << text;
      end = mapping.range.end;
    }
    for (const std::string& function : parse_kernel_stack(text)) ASSERT_NE(function, "") << text;
    for (const auto& membership : parse_cgroups(text)) ASSERT_EQ(membership.path[0], '/') << text;
    parse_status(text);
    parse_syscall(text);
    parse_ids(text);
  }
  EXPECT_GT(accepted, 100U);
}

}  // namespace
}  // namespace hotstack::test
