#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <csignal>
#include <filesystem>
#include <regex>

#include "os/keyed_text.h"
#include "support/compiled.h"
#include "support/hotstack.h"
#include "support/require.h"

namespace hotstack::test::of_heaps {
namespace {

using testing::AllOf;
using testing::HasSubstr;
using testing::Not;
using testing::StartsWith;

std::string heap_json(const Arguments& arguments) {
  const Outcome outcome = run_hotstack(Arguments{"heap", "-f", "json"} + arguments);
  EXPECT_EQ(outcome.status, 0) << outcome.err;
  return outcome.out;
}

std::string query(const std::string& json, const std::string& filter) {
  return std::string(trim(run({"jq", "-cr", filter}, json).out));
}

// Whether the report has what `heaps lose` loses in its arenas, and no more. A stale word can hide
// a block or two.
const std::string kHasSmallLeaks = R"(
    [.leaks[] | select(.certain and .largest < 1000) | [.largest, .blocks + .held_blocks]] | sort |
    [., [[24, 90], [40, 100], [72, 40], [136, 50]]] | transpose |
    all(.[0][0] == .[1][0] and .[0][1] <= .[1][1] and .[0][1] >= .[1][1] - 3))";
const std::string kKinds = "[.findings[].kind]";

// `heaps damage HOW`, and the addresses that it has told.
struct Damaged {
  explicit Damaged(const Arguments& command) : child(command) {
    const std::string line = child.await("at");
    std::string_view words = line;
    address = take_word(words);
    before = take_word(words);
    child.await();
  }

  Child child;
  std::string address;
  std::string before;
};

bool kernel_writes_plain_cores() {
  const std::string pattern = read_file("/proc/sys/kernel/core_pattern").value_or("|");
  return pattern.find_first_of("|@/") == std::string::npos &&
         run({"sh", "-c", "ulimit -c unlimited"}).status == 0;
}

Arguments with_core_in(const TempDir& folder, const Arguments& arguments) {
  return Arguments{"env",         "-C",
                   folder.path(), "sh",
                   "-c",          "ulimit -c unlimited; exec \"$@\"",
                   "sh",          target_path("heaps")} +
         arguments;
}

std::string core_in(const TempDir& folder) {
  return std::filesystem::directory_iterator(folder.path())->path();
}

uint64_t status_field(pid_t pid, std::string_view key) {
  return number_after(read_file("/proc/" + std::to_string(pid) + "/status").value_or(""), key)
      .value_or(0);
}

class Heap : public testing::Test {
 protected:
  void SetUp() override { REQUIRE_PROGRAM("jq"); }
};

TEST_F(Heap, LostBlocksAreGroupedAndTheirContentsAreNotShown) {
  for (const char* program : {"heaps", "heaps_static"}) {
    const RunningTarget target(program, {"lose"});
    const uint64_t switches = voluntary_switches(target.pid());
    const std::string json = heap_json({target.id()});
    EXPECT_EQ(query(json, kHasSmallLeaks), "true") << json;
    EXPECT_EQ(query(json, "[.verdict.state, .findings[0].kind, .heap.arenas, .heap.mapped_blocks]"),
              R"(["trouble","leak",2,21])");
    EXPECT_EQ(query(json, ".findings[0].blocks | . > 280 and . <= 300"), "true") << json;
    EXPECT_EQ(query(json, ".groups[] | select(.largest == 312) | .blocks"), "500");
    EXPECT_EQ(query(json, ".leaks[] | select(.largest == 40) | .look"), "text");
    const std::string text = run_hotstack({"heap", target.id()}).out;
    EXPECT_THAT(text, StartsWith("Leak: process " + target.id()));
    EXPECT_THAT(text + json, Not(HasSubstr("secret")));
    EXPECT_EQ(voluntary_switches(target.pid()), switches);
  }
}

TEST_F(Heap, LeakSanitizerFindsTheSameBlocks) {
  REQUIRE_PROGRAM("gcc");
  const TempDir folder;
  shell(
      folder,
      "gcc -O2 -w -D_GNU_SOURCE -pthread -fsanitize=leak -I $PROGRAMS/.. -o checked " HEAPS_SOURCE);
  Child checked({"env", "-u", "ASAN_OPTIONS", "-u", "LSAN_OPTIONS", folder / "checked", "lose"});
  checked.await();
  const Outcome refused = run_hotstack({"heap", checked.id()});
  EXPECT_EQ(refused.status, 1);
  EXPECT_THAT(refused.err, HasSubstr("uses LeakSanitizer's allocator"));
  checked.send("\n");
  const std::string report = checked.finish().err;
  std::smatch found;
  ASSERT_TRUE(std::regex_search(report, found, std::regex(R"(leaked in (\d+) allocation)")))
      << report;
  const RunningTarget target("heaps", {"lose"});
  // Both miss a block to which a stale word points.
  EXPECT_NEAR(std::stoi(query(heap_json({target.id()}), ".findings[0].blocks")),
              std::stoi(found[1]), 9);
}

TEST_F(Heap, ObjectsAreToldByTheirTypesWithoutSymbols) {
  const RunningTarget target("heap_of_objects");
  const std::string json = heap_json({target.id()});
  EXPECT_EQ(
      query(json, "[.groups[] | select(.type) | [.type, .blocks]]"),
      R"([["shop::Order",1000],["shop::Box<long>",2000],["shared shop::Session",500],["shop::Box<char>",60]])");
  EXPECT_THAT(query(json, ".verdict.text"), HasSubstr("blocks of type shop::Box<char>"));
}

TEST_F(Heap, PointersInOddPlacesAreNoLeak) {
  for (const char* program : {"heaps", "heaps_static"}) {
    const RunningTarget target(program, {"hide"});
    const std::string json = heap_json({target.id()});
    EXPECT_EQ(query(json, kKinds), "[]") << json;
    // Only what each of four threads has in its registers is in doubt.
    EXPECT_EQ(query(json, "[.leaks[].largest] - [24, 504]"), "[]") << json;
  }
}

TEST_F(Heap, BusyHealthyProgramHasNoFindings) {
  for (const char* threads : {"1", "3"}) {
    Child target({target_path("heaps"), "churn", threads});
    target.await("ready");
    const std::string json = heap_json({target.id()});
    EXPECT_EQ(query(json, kKinds), "[]") << json;
    stop_process(target.pid());
    EXPECT_EQ(query(heap_json({target.id()}), kKinds), "[]");
    EXPECT_TRUE(is_wholly_stopped(target.pid()));
  }
}

TEST_F(Heap, HeapWithoutABreakIsFound) {
  const RunningTarget target("heaps", {"no-break"});
  const std::string json = heap_json({target.id()});
  EXPECT_EQ(
      query(json, "[.groups[] | select(.largest >= 5000 and .largest < 5100) | .blocks] | add"),
      "1000")
      << json;
  EXPECT_EQ(query(json, ".findings[0].blocks | . > 280 and . <= 300"), "true") << json;
}

TEST_F(Heap, DamageIsToldWithTheBlockBefore) {
  const std::pair<const char*, std::string> cases[] = {
      {"overflow", "header"}, {"one-byte", "header"},      {"top", "header"},
      {"freed", "free-list"}, {"freed-fast", "free-list"}, {"freed-large", "free-list"},
      {"null", "free-list"},  {"null-fast", "free-list"},  {"twice", "double-free"}};
  for (const auto& [how, part] : cases) {
    for (const Arguments& where : {Arguments{}, Arguments{"in-thread"}}) {
      const Damaged target(Arguments{target_path("heaps"), "damage", how} + where);
      EXPECT_EQ(query(heap_json({target.child.id()}),
                      ".findings[] | [.kind, .part, .address, .before_address] | join(\" \")"),
                "heap-damage " + part + " " + target.address + " " + target.before)
          << how;
    }
  }
}

TEST_F(Heap, CoreHasTheSameLeaks) {
  REQUIRE(kernel_writes_plain_cores(), "needs a core_pattern that names a plain file");
  const TempDir folder;
  Child target(with_core_in(folder, {"lose"}));
  target.await();
  target.signal(SIGABRT);
  target.finish();
  const std::string json = heap_json({"--core", core_in(folder)});
  EXPECT_EQ(query(json, kHasSmallLeaks), "true") << json;

  std::filesystem::resize_file(core_in(folder), std::filesystem::file_size(core_in(folder)) / 2);
  const Outcome cut = run_hotstack({"heap", "--core", core_in(folder)});
  EXPECT_LE(cut.status, 1);
  EXPECT_THAT(cut.out, Not(HasSubstr("Heap damage")));
}

TEST_F(Heap, CrashInsideMallocInACoreHasTheDamageInItsVerdict) {
  REQUIRE(kernel_writes_plain_cores(), "needs a core_pattern that names a plain file");
  const TempDir folder;
  Damaged target(with_core_in(folder, {"damage", "overflow", "in-thread"}));
  target.child.send("\n");
  EXPECT_GT(target.child.finish().status, 128);
  const std::string core = core_in(folder);
  const auto tells = AllOf(HasSubstr("block at " + target.address), HasSubstr(target.before));
  EXPECT_THAT(query(run_hotstack({"dump", "--core", core, "-f", "json"}).out, ".verdict.text"),
              AllOf(StartsWith("Crash: "), tells));
  EXPECT_THAT(query(heap_json({"--core", core}), ".verdict.text"), tells);
}

TEST_F(Heap, CrashInsideMallocUnderWatchHasTheDamageInItsVerdict) {
  const TempDir folder;
  Damaged target({kHotstack, "watch", "--on-crash", "--dir", folder.path(), "--",
                  target_path("heaps"), "damage", "top"});
  target.child.send("\n");
  const Outcome outcome = target.child.finish();
  const std::string saved = run_hotstack({"report", "-f", "json", core_in(folder)}).out;
  EXPECT_THAT(query(saved, ".verdict.text"),
              AllOf(StartsWith("Crash: "), HasSubstr(target.address), HasSubstr(target.before)))
      << outcome.err;
  EXPECT_EQ(query(saved, kKinds), R"(["crash","heap-damage"])");
}

TEST_F(Heap, ASecondFreeThatAbortsIsInTheVerdict) {
  const TempDir folder;
  run_hotstack(
      {"watch", "--on-crash", "--dir", folder.path(), "--", target_path("heaps"), "free-twice"});
  EXPECT_THAT(query(run_hotstack({"report", "-f", "json", core_in(folder)}).out, ".verdict.text"),
              HasSubstr("a block was freed twice"));
}

TEST_F(Heap, PointersInSharedMemoryThatIsNotMappedInAreNoLeak) {
  const RunningTarget target("heaps", {"share"});
  const std::string json = heap_json({target.id()});
  EXPECT_EQ(query(json, kKinds), "[]") << json;
}

TEST_F(Heap, UntouchedPagesStayOutOfMemory) {
  const RunningTarget target("heaps", {"reserve"});
  const uint64_t tables = status_field(target.pid(), "VmPTE:");
  const std::string json = heap_json({target.id()});
  EXPECT_EQ(query(json, ".heap | [.bytes > 128 * 1048576, .free_resident_bytes > 3 * 1048576]"),
            "[true,true]")
      << json;
  // A page that is only read shows in nothing but the page tables.
  EXPECT_LE(status_field(target.pid(), "VmPTE:"), tables);
}

TEST_F(Heap, TheStartOfAMappingIsNoPointerToTheBlockBefore) {
  const RunningTarget target("heaps", {"lose-mapped"});
  const std::string json = heap_json({target.id()});
  EXPECT_EQ(query(json, "[.leaks[].blocks] | add"), "30") << json;
}

TEST_F(Heap, GrowthNamesTheStackThatKeepsItsBlocks) {
  REQUIRE_ROOT();
  Child target({target_path("heaps"), "grow"});
  target.await("ready");
  const std::string json = heap_json({"-d", "4", target.id()});
  EXPECT_EQ(query(json, ".growth.groups[0].largest"), "16392") << json;
  EXPECT_THAT(query(json, ".verdict.text"),
              AllOf(HasSubstr("16,392"), HasSubstr("remember_session (heaps.c:"),
                    Not(HasSubstr("render_reply"))))
      << json;
}

TEST_F(Heap, InterruptEndsTheWaitForGrowthWithAReport) {
  const RunningTarget target("heaps", {"lose"});
  Child hotstack(
      {"sh", "-c", "exec \"$@\" 2>&1", "sh", kHotstack, "heap", "-v", "-d", "1000", target.id()});
  hotstack.await("hotstack: another allocator");
  // By then it has the first census, or is about to; either way it must end.
  hotstack.signal(SIGINT);
  const Outcome outcome = hotstack.finish();
  EXPECT_THAT(outcome.out, HasSubstr(outcome.status == 0 ? "What fills it" : "was interrupted"));
}

TEST_F(Heap, MuslIsNamedAndRefused) {
  REQUIRE_PROGRAM("musl-gcc");
  const TempDir folder;
  folder.write("main.c", "int main() { malloc(1); write(1, \"ready\\n\", 6); pause(); }");
  for (const std::string flags : {"", "-static"}) {
    shell(folder, "musl-gcc -w -include stdlib.h -include unistd.h -o main main.c " + flags);
    Child target({folder / "main"});
    target.await();
    const Outcome outcome = run_hotstack({"heap", target.id()});
    EXPECT_EQ(outcome.status, 1);
    EXPECT_THAT(outcome.err, HasSubstr("uses musl's malloc"));
  }
}

TEST_F(Heap, MistakesAreExplained) {
  const std::pair<Arguments, std::string> cases[] = {
      {{}, "name whose heap"},
      {{"--core", "core", "1"}, "takes the place of a target"},
      {{"--core", "core", "-d", "1"}, "a core does not grow"},
      {{"-f", "svg", "1"}, "not one of text, json"}};
  for (const auto& [arguments, words] : cases) {
    const Outcome outcome = run_hotstack(Arguments{"heap"} + arguments);
    EXPECT_EQ(outcome.status, 2);
    EXPECT_THAT(outcome.err, HasSubstr(words));
  }
}

}  // namespace
}  // namespace hotstack::test::of_heaps
