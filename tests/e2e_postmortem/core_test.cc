#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <filesystem>
#include <random>

#include "support/compiled.h"
#include "support/hotstack.h"
#include "support/require.h"

namespace hotstack::test {
namespace {

using testing::AllOf;
using testing::HasSubstr;
using testing::Not;

bool kernel_writes_cores_here() {
  const std::string pattern = read_file("/proc/sys/kernel/core_pattern").value_or("|");
  return pattern.find_first_of("|@/") == std::string::npos &&
         run({"sh", "-c", "ulimit -c unlimited"}).status == 0;
}

#define REQUIRE_KERNEL_CORES() \
  REQUIRE(kernel_writes_cores_here(), "needs a core_pattern that names a plain file")

class Core : public testing::Test {
 protected:
  void build(const std::string& flags = "-g -Wl,--build-id") {
    shell(folder_,
          "cc -w -O1 -pthread -D_GNU_SOURCE -I $PROGRAMS/.. -o doomed $PROGRAMS/doomed.c " + flags);
  }

  // Starts `command` in a folder of its own, and waits until all its threads sleep.
  std::unique_ptr<Child> start(const Arguments& command, const std::string& setting = "true") {
    scene_ = folder_ / ("scene" + std::to_string(++scenes_));
    std::filesystem::create_directory(scene_);
    auto child = std::make_unique<Child>(
        Arguments{"env", "-C", scene_, "sh", "-ec", setting + "; exec \"$@\"", "sh"} + command);
    child->await();
    return child;
  }

  std::string core_of_crash(const Arguments& command, const std::string& setting = "true") {
    const auto child = start(command, "ulimit -c unlimited; " + setting);
    child->send("\n");
    EXPECT_GT(child->finish().status, 128);
    return std::filesystem::directory_iterator(scene_)->path();
  }
  std::string crash(const std::string& how, const std::string& setting = "true") {
    return core_of_crash({folder_ / "doomed", how}, setting);
  }

  static Outcome dump(const std::string& core, const Arguments& more = {}) {
    return run_hotstack(Arguments{"dump", "--core", core} + more);
  }
  static Folded stacks(const std::string& core, const Arguments& more = {}) {
    return folded_profile(Arguments{"dump", "--core", core} + more);
  }

  TempDir folder_;
  std::string scene_;
  int scenes_ = 0;
};

TEST_F(Core, CrashIsToldWithItsSignalAddressAndEveryStack) {
  REQUIRE_KERNEL_CORES();
  build();
  const std::string core = crash("store");
  const Outcome text = dump(core, {"-o", "-", "-o", folder_ / "saved.json"});
  EXPECT_EQ(text.status, 0);
  const std::string line = std::to_string(marked_line("doomed.c", "store_through"));
  EXPECT_THAT(text.out, AllOf(HasSubstr("SIGSEGV"), HasSubstr("0x1234"),
                              HasSubstr("store_through (doomed.c:" + line + ")")));
  EXPECT_THAT(folder_.read("saved.json"), HasSubstr(R"("kind":"crash")"));
  EXPECT_EQ(run_hotstack({"report", folder_ / "saved.json"}).out, text.out);

  const Folded all = stacks(core);
  EXPECT_EQ(all.total(), 4U);
  EXPECT_EQ(all.count("meet_fate;store_through"), 1U) << all;
  EXPECT_EQ(all.count("[truncated]"), 0U) << all;
  EXPECT_EQ(stacks(core, {"--state", "waiting"}).count("worker;wait_for_work"), 2U);
}

TEST_F(Core, OverflowsNullCallsAndHandlersAreFollowedToTheRoot) {
  REQUIRE_KERNEL_CORES();
  build("-static -Wl,--build-id");
  for (const auto& [how, frames] : {std::pair{"overflow", "meet_fate;descend;descend;descend"},
                                    {"null-call", "start_thread;meet_fate"},
                                    {"handled", "on_fault;abort"}}) {
    const Folded all = stacks(crash(how));
    EXPECT_EQ(all.count(frames), 1U) << all;
    EXPECT_EQ(all.count("meet_fate"), 1U) << all;
    EXPECT_EQ(all.count("[truncated]"), 0U) << all;
  }
}

TEST_F(Core, GcoreGivesTheStacksOfALiveDumpAndNoCrash) {
  REQUIRE_PROGRAM("gcore");
  build("-g -fuse-ld=lld -Wl,--build-id");
  const auto child = start({folder_ / "doomed"});
  const Folded live = folded_profile({"dump", child->id(), "--lines"});
  shell(folder_, "gcore -o taken " + child->id());
  const std::string core = folder_ / ("taken." + child->id());
  EXPECT_EQ(live.count("[truncated]"), 0U) << live;
  EXPECT_EQ(stacks(core, {"--lines"}).stacks, live.stacks);
  EXPECT_THAT(dump(core, {"-f", "json"}).out, Not(HasSubstr(R"("kind":"crash")")));

  // gdb writes the registers last.
  std::filesystem::resize_file(core, std::filesystem::file_size(core) / 2);
  const Outcome cut = dump(core);
  EXPECT_EQ(cut.status, 1);
  EXPECT_THAT(cut.err, AllOf(HasSubstr("cut off after"), HasSubstr("before the registers")));
}

TEST_F(Core, AnotherBuildLendsNoName) {
  REQUIRE_KERNEL_CORES();
  build();
  shell(folder_, "mkdir -p image" + folder_.path() +
                     "; cp doomed whole; strip doomed; cp doomed image" + folder_.path());
  const std::string core = crash("store");
  build("-g -Wl,--build-id -DFAULTY=innocent");
  for (const Arguments& more : {Arguments{}, {"--exe", folder_ / "doomed"}}) {
    const Outcome outcome = dump(core, more);
    EXPECT_THAT(outcome.err, AllOf(HasSubstr("doomed no longer matches"), HasSubstr("--exe")));
    EXPECT_THAT(outcome.out, AllOf(HasSubstr("doomed+0x"), Not(HasSubstr("innocent")),
                                   Not(HasSubstr("meet_fate"))));
  }
  // The twin that was not stripped serves better than the file that ran.
  EXPECT_EQ(stacks(core, {"--exe", folder_ / "whole"}).count("meet_fate;store_through"), 1U);
  EXPECT_THAT(dump(core, {"--root", folder_ / "image"}).err,
              AllOf(Not(HasSubstr("no longer matches")), HasSubstr("libc.so.6 cannot be opened")));
  std::filesystem::remove(folder_ / "doomed");
  EXPECT_THAT(dump(core).err, HasSubstr("doomed cannot be opened"));
  std::filesystem::copy(folder_ / "whole", scene_ + "/doomed");
  EXPECT_EQ(stacks(core).count("meet_fate;store_through"), 1U);
}

TEST_F(Core, FileThatCannotBeCheckedIsUsedOnlyOnTheUsersWord) {
  REQUIRE_KERNEL_CORES();
  build("-Wl,--build-id=none");
  const std::string core = crash("store");
  const std::string headless = crash("store", "echo 3 > /proc/self/coredump_filter");
  EXPECT_EQ(stacks(core).count("meet_fate;store_through"), 1U);
  EXPECT_THAT(dump(headless).err, HasSubstr("cannot be checked"));
  EXPECT_EQ(stacks(headless).count("store_through"), 0U);
  EXPECT_EQ(stacks(headless, {"--root", "/"}).count("meet_fate;store_through"), 1U);

  // A name of the same length leaves the first page as it is.
  build("-Wl,--build-id=none -DFAULTY=never_did_run");
  const Outcome rebuilt = dump(core);
  EXPECT_THAT(rebuilt.err, HasSubstr("written after the process loaded it"));
  EXPECT_THAT(rebuilt.out, Not(HasSubstr("never_did_run")));
}

TEST_F(Core, CoreThatALimitCutOffStillTellsTheCrash) {
  REQUIRE_KERNEL_CORES();
  build();
  const Outcome outcome = dump(crash("store", "ulimit -c 200"));
  EXPECT_EQ(outcome.status, 0);
  EXPECT_THAT(outcome.err, AllOf(HasSubstr("is cut off after"), HasSubstr("ulimit -c")));
  EXPECT_THAT(outcome.out, AllOf(HasSubstr("SIGSEGV"), HasSubstr("store_through")));
}

TEST_F(Core, DamageEndsInAResultOrAMessage) {
  REQUIRE_KERNEL_CORES();
  build("-static -Wl,--build-id");
  const std::string whole = read_file(crash("store")).value_or("");
  ASSERT_GT(whole.size(), 100'000U);
  const auto with = [&](size_t at, std::string_view bytes) {
    return std::string(whole).replace(at, bytes.size(), bytes);
  };
  const std::pair<std::string, const char*> cases[] = {
      {"", "it is empty"},
      {whole.substr(0, 40), "within its headers"},
      {whole.substr(0, 300), "within its headers"},
      {"\x28\xb5\x2f\xfd" + whole, "zstd -d"},
      {"main;work 3\n", "not a core file"},
      {folder_.read("doomed"), "a program or a library"},
      {with(18, "\x28"), "it is for 32-bit ARM"}};
  for (const auto& [bytes, message] : cases) {
    const Outcome outcome = dump(folder_.write("bad", bytes));
    EXPECT_EQ(outcome.status, 1) << message;
    EXPECT_THAT(outcome.err, HasSubstr(message));
  }
  const Outcome nameless =
      dump(folder_.write("bad", with(whole.find("ELIFCORE") + 12, "\xff\xff\xff\xff")));
  EXPECT_THAT(nameless.err, HasSubstr("its list of mapped files makes no sense"));
  EXPECT_THAT(nameless.out, AllOf(HasSubstr("SIGSEGV"), Not(HasSubstr("store_through"))));

  std::mt19937 random(1);
  for (int round = 0; round < 30; ++round) {
    std::string bytes = whole;
    for (int i = 0; i < 20; ++i) bytes[random() % 4096] = static_cast<char>(random());
    const Outcome outcome = dump(folder_.write("bad", bytes));
    EXPECT_TRUE(outcome.status == 0 ||
                (outcome.status == 1 && outcome.err.starts_with("hotstack: ")))
        << "round " << round << ": " << outcome.status;
  }
  EXPECT_THAT(dump(folder_.path()).err, HasSubstr("no regular file"));
  EXPECT_EQ(dump(folder_ / "bad", {"1"}).status, 2);
  EXPECT_EQ(dump(folder_ / "bad", {"--via", "env"}).status, 2);
}

}  // namespace
}  // namespace hotstack::test
