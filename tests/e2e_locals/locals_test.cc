#include <fmt/format.h>
#include <gmock/gmock.h>
#include <sys/syscall.h>

#include <map>

#include "os/parse.h"
#include "support/compiled.h"
#include "support/hotstack.h"
#include "support/require.h"

namespace hotstack::test {
namespace {

using testing::ContainsRegex;
using testing::EndsWith;
using testing::HasSubstr;
using testing::Not;
using testing::StartsWith;

const std::string kLocalsFolder = HOTSTACK_SOURCE_DIR "/tests/e2e_locals";

class Locals : public testing::Test {
 protected:
  // `command` finds the source as $SOURCE, and makes `app`.
  void build(const std::string& source, const std::string& command) {
    shell(folder_, fmt::format("SOURCE={}/programs/{}; {}", kLocalsFolder, source, command));
  }

  void start(const Arguments& command) {
    target_.emplace(command);
    target_->await();
  }
  void start_asleep(const Arguments& command) {
    start(command);
    ASSERT_TRUE(eventually([&] { return state_letter(target_->pid()) == 'S'; }));
  }
  // In a read of its standard input.
  void start_reading() {
    start({app()});
    ASSERT_TRUE(eventually([&] {
      return read_file("/proc/" + target_->id() + "/syscall")
          .value_or("")
          .starts_with(fmt::format("{} 0x0 ", SYS_read));
    }));
  }
  // Until it has used more CPU than it takes to get to its loop.
  void start_spinning(const Arguments& command) {
    start(command);
    const auto used = [&] {
      return std::stoull(read_file("/proc/" + target_->id() + "/schedstat").value_or("0"));
    };
    const uint64_t before = used();
    ASSERT_TRUE(eventually([&] { return used() > before + 50'000'000; }));
  }
  std::string app() const { return folder_ / "app"; }

  // Saves the dump under `name`, and reads its values as `function:variable`.
  void dump(const std::string& name, const Arguments& arguments) {
    const Outcome outcome =
        run_hotstack(Arguments{"dump", "--locals", "-o", folder_ / name} + arguments);
    ASSERT_EQ(outcome.status, 0) << outcome.err;
    const std::string lines = shell(folder_, R"jq(jq -r '.processes[].values[].frames[]
        | .function as $f | "\($f):\t\(.lack)", (.variables[] | "\($f):\(.name)\t"
          + (if .lack == "" then .value else "<\(.lack)>" end)
          + (if .read_later then " (later)" else "" end))' )jq" +
                                                 name);
    values_.clear();
    for (std::string_view rest = lines; !rest.empty();) {
      std::string_view line = take_until(rest, '\n');
      const std::string key(take_until(line, '\t'));
      values_.emplace(key, line);
    }
  }
  void dump() { dump("live.json", {target_->id()}); }
  void dump_core() {
    shell(folder_, "gdb -nx -batch -p " + target_->id() + " -ex 'gcore core'");
    dump("core.json", {"--core", folder_ / "core"});
  }

  std::string value(const std::string& key) const {
    const auto found = values_.find(key);
    return found == values_.end() ? "(not listed)" : found->second;
  }

  void expect_as_in_gdb(const std::string& name, int least_equal) {
    const std::string out =
        shell(folder_, fmt::format("DUMP={} gdb -nx -batch -x {}/check_in_gdb.py app core 2>&1",
                                   name, kLocalsFolder));
    const size_t counts = out.rfind("{\"equal\": ");
    ASSERT_NE(counts, out.npos) << out;
    EXPECT_THAT(out, HasSubstr("\"differ\": 0,"));
    EXPECT_GE(std::stoi(out.substr(counts + 10)), least_equal) << out;
  }

  TempDir folder_;
  std::optional<Child> target_;
  std::map<std::string, std::string> values_;
};

struct LocalsBuild {
  std::string name, compiler, command;
};

class LocalsOfC : public Locals, public testing::WithParamInterface<LocalsBuild> {};

TEST_P(LocalsOfC, AreReadFromASleeperWithNoStop) {
  REQUIRE_PROGRAM(GetParam().compiler);
  build("values.c", GetParam().command);
  start_asleep({app()});
  const uint64_t switches = voluntary_switches(target_->pid());
  dump();
  EXPECT_EQ(voluntary_switches(target_->pid()), switches);

  EXPECT_THAT(
      value("main:order"),
      ContainsRegex(R"(^\{id = 12, item = 0x\w+ "secret-item", price = 2.5, place = \{…\}, )"
                    R"(urgent = 1, delta = -7, \{number = 99, word = 0x63\}\}$)"));
  EXPECT_EQ(value("main:colour"), "BELOW");
  EXPECT_EQ(value("kinds:calls"), "6");
  EXPECT_EQ(value("kinds:name"), R"("tab\there")");
  EXPECT_EQ(value("kinds:endless"), '"' + std::string(200, 'x') + "\"…");
  EXPECT_EQ(value("kinds:squares"), "[0, 1, 4, 9, 16, 25, 36, 49, …]");
  EXPECT_EQ(value("kinds:grid"), "[[1, 2], [3, 4]]");
  EXPECT_EQ(value("kinds:small"), "-3");
  EXPECT_EQ(value("kinds:huge"), "18446744073709551615");
  EXPECT_EQ(value("kinds:ratio"), "0.1");
  EXPECT_EQ(value("kinds:yes"), "true");
  EXPECT_EQ(value("kinds:wild"), "0x123456789000");
  EXPECT_THAT(value("kinds:later"), testing::AnyOf("<not yet declared>", "<optimized out>"));
  EXPECT_EQ(value("folded_in:answer"), "42");
  EXPECT_EQ(value("folded_in:scale"), "2");
  // Optimized, only its caller's debug information has it.
  EXPECT_EQ(value("forgetful:ticket"), "777");
}

INSTANTIATE_TEST_SUITE_P(
    Builds, LocalsOfC,
    testing::Values(
        LocalsBuild{"Gcc", "gcc", "gcc -O2 -g $SOURCE -o app"},
        LocalsBuild{"Clang", "clang", "clang -O2 -g $SOURCE -o app"},
        LocalsBuild{"ClangUnoptimized", "clang", "clang -g $SOURCE -o app"},
        LocalsBuild{"Split", "gcc", "gcc -O2 -g -gsplit-dwarf $SOURCE -o app"},
        LocalsBuild{
            "PackageOfDwarf4", "llvm-dwp",
            "gcc -O2 -gdwarf-4 -gsplit-dwarf $SOURCE -o app; llvm-dwp *.dwo -o app.dwp; rm *.dwo"},
        LocalsBuild{
            "DebugFile", "gcc",
            "gcc -O2 -gdwarf-4 -gz $SOURCE -o app; objcopy --only-keep-debug app app.debug; "
            "strip app; objcopy --add-gnu-debuglink=app.debug app"}),
    [](const auto& tested) { return tested.param.name; });

TEST_F(Locals, OfOptimizedCEqualGdbs) {
  REQUIRE_PROGRAM("gdb");
  build("values.c", "gcc -O2 -g $SOURCE -o app");
  start_asleep({app()});
  dump();
  EXPECT_EQ(value("deepest:depth"), "<unavailable>");
  EXPECT_THAT(value("kinds:order@entry"), HasSubstr(" -> {id = 12, "));
  dump_core();
  // A core has the registers that /proc does not show.
  EXPECT_EQ(value("folded_in:halves"), "{first = 1000, second = 0}");
  EXPECT_EQ(value("kinds:colour"), "BELOW");
  EXPECT_THAT(value("kinds:order"), HasSubstr(" -> {id = 12, "));
  expect_as_in_gdb("live.json", 20);
  expect_as_in_gdb("core.json", 25);

  shell(folder_, "sed 's/\"value\":\"777\"/\"value\":\"778\"/' core.json > wrong.json");
  EXPECT_THAT(shell(folder_, "DUMP=wrong.json gdb -nx -batch -x " + kLocalsFolder +
                                 "/check_in_gdb.py app core"),
              HasSubstr("DIFFERS 'forgetful: ticket = 778'"));
}

TEST_F(Locals, AnArrayHasTheLengthThatItWasGivenAtRunTime) {
  REQUIRE_PROGRAM("gdb");
  REQUIRE_PROGRAM("clang");
  for (const std::string compiler : {"gcc", "gcc -O2", "clang", "clang -O2"}) {
    build("lengths.c", compiler + " -g $SOURCE -o app");
    start_asleep({app()});
    dump_core();
    EXPECT_EQ(value("main:squares"), "[0, 1, 4]") << compiler;
  }
}

TEST_F(Locals, OfCppEqualGdbs) {
  REQUIRE_PROGRAM("gdb");
  build("values.cc", "g++ -std=c++17 -O2 -g $SOURCE -o app");
  start_asleep({app()});
  dump();
  const std::string in = "shop::Account::settle:";
  EXPECT_EQ(value("main:account"),
            R"({name = "Ada", balance = 250, history = len 3 [1, 2, 3], stage = sent})");
  EXPECT_EQ(value(in + "brief"), R"("short")");
  EXPECT_EQ(value(in + "lengthy"), '"' + std::string(200, 'y') + "\"… (len 5000)");
  EXPECT_EQ(value(in + "view"), R"("of the month, and of the year")");
  EXPECT_EQ(value(in + "numbers"), "len 1000 [7, 7, 7, 7, 7, 7, 7, 7, …]");
  EXPECT_EQ(value(in + "words"), R"(len 2 ["one", "two"])");
  EXPECT_EQ(value(in + "points"), "len 1 [{x = 1, y = 2}]");
  EXPECT_THAT(value(in + "owned"), EndsWith(" -> {x = 5, y = 6}"));
  dump_core();
  expect_as_in_gdb("core.json", 12);
}

TEST_F(Locals, OfRustEqualGdbs) {
  REQUIRE_PROGRAM("gdb");
  REQUIRE_PROGRAM("rustc");
  build("values.rs", "rustc -O -g $SOURCE -o app");
  start_reading();
  dump();
  const std::string in = "values::work:";
  EXPECT_THAT(value(in + "job"), EndsWith(R"( -> {id = 9, name = "backup", retry = Some(3)})"));
  EXPECT_EQ(value(in + "title"), R"("héllo")");
  EXPECT_EQ(value(in + "owned"), R"("owned")");
  EXPECT_EQ(value(in + "numbers"), "len 100 [0, -1, -2, -3, -4, -5, -6, -7, …]");
  EXPECT_EQ(value(in + "slice"), "len 3 [-2, -3, -4]");
  EXPECT_EQ(value(in + "some"), R"(Some("inner"))");
  EXPECT_EQ(value(in + "none"), "None");
  EXPECT_EQ(value(in + "shape"), "Line{length = 1.5}");
  EXPECT_EQ(value(in + "pair"), "(1, true)");
  dump_core();
  expect_as_in_gdb("core.json", 9);
}

TEST_F(Locals, OfGoEqualGdbsAndIncludeParkedGoroutines) {
  REQUIRE_PROGRAM("gdb");
  REQUIRE_PROGRAM("go");
  build("values.go", "go build -o app $SOURCE");
  start_reading();
  dump();
  EXPECT_THAT(value("main.reads:label"), StartsWith(R"("input")"));
  EXPECT_EQ(value("main.parked:title"), R"("TITLE" (later))");
  EXPECT_THAT(value("main.parked:numbers"), StartsWith("len 3 [1, -2, 3]"));
  dump_core();
  EXPECT_THAT(value("main.parked:j"), EndsWith(R"( -> {id = 9, name = "backup"})"));
  EXPECT_EQ(value("main.parked:escaped"), "31");
  // The runtime's threads are somewhere else each time.
  shell(folder_,
        "jq '.processes[0] |= (.pid as $main | .values |= map(select(.tid == $main)))' core.json > "
        "main.json");
  expect_as_in_gdb("main.json", 3);
}

TEST_F(Locals, OfARunningThreadAreMarkedWhereTheyAreReadLater) {
  REQUIRE_ROOT();
  build("values.c", "gcc -g $SOURCE -o app");
  start_spinning({app(), "spin"});
  dump("live.json", {"--always-stop", target_->id()});
  EXPECT_EQ(value("spin:step"), "64");
  EXPECT_EQ(value("kinds:name"), R"("tab\there")");
  EXPECT_EQ(value("kinds:calls"), "6 (later)");
  EXPECT_THAT(value("main:order"), ContainsRegex(R"(secret-item.* \(later\)$)"));

  // A stopped thread is attached to for its registers, and stays stopped.
  stop_process(target_->pid());
  dump();
  EXPECT_EQ(value("spin:step"), "64");
  EXPECT_THAT(value("kinds:calls"), StartsWith("6"));
  EXPECT_TRUE(eventually([&] { return is_wholly_stopped(target_->pid()); }));
}

TEST_F(Locals, AreNowhereWithoutTheFlagOrInOtherFormats) {
  build("values.c", "gcc -O2 -g $SOURCE -o app");
  start_asleep({app()});
  const Arguments others = {"-o", folder_ / "a.html",  "-o", folder_ / "a.svg",
                            "-o", folder_ / "a.folded"};
  const Arguments both = {"-o", folder_ / "a.txt", "-o", folder_ / "a.json"};
  const auto holders = [&] { return shell(folder_, "grep -l secret-item a.* || true"); };
  ASSERT_EQ(run_hotstack(Arguments{"dump", target_->id()} + others + both).status, 0);
  EXPECT_EQ(holders(), "");
  ASSERT_EQ(run_hotstack(Arguments{"dump", "--locals", target_->id()} + others + both).status, 0);
  EXPECT_EQ(holders(), "a.json\na.txt\n");

  const std::string text = folder_.read("a.txt");
  EXPECT_THAT(text, HasSubstr(R"(hostile = "\x1b[2J\"</script>\xff")"));
  EXPECT_THAT(text, HasSubstr("arg ticket = 777\n"));
  EXPECT_EQ(run_hotstack({"report", folder_ / "a.json"}).out, text);

  const Outcome refused = run_hotstack({"dump", "--locals", "-f", "folded", target_->id()});
  EXPECT_EQ(refused.status, 2);
  EXPECT_THAT(refused.err, HasSubstr("folded shows no values, so --locals needs text or JSON"));
}

TEST_F(Locals, EndAfterAHundredFrames) {
  build("values.c", "gcc -O2 -g $SOURCE -o app");
  start_asleep({app(), "deep"});
  dump();
  EXPECT_EQ(shell(folder_,
                  "jq -c '.processes[0].values[0].frames | [length < 120, .[-1].lack]' live.json"),
            "[true,\"this and further frames are not read\"]\n");
}

TEST_F(Locals, SayWhatTheDebugInformationLacks) {
  for (const auto& [flag, lack] : {std::pair("-g0", "no debug information"),
                                   std::pair("-g1", "its debug information has no variables")}) {
    target_.reset();
    build("values.c", fmt::format("gcc -O2 {} $SOURCE -o app", flag));
    start_asleep({app()});
    const Outcome outcome = run_hotstack({"dump", "--locals", target_->id()});
    EXPECT_EQ(outcome.status, 0);
    EXPECT_THAT(outcome.out, ContainsRegex(fmt::format("\n    kinds[^\n]*\\[{}\\]\n", lack)));
    EXPECT_THAT(outcome.out, HasSubstr("build with -g"));
    EXPECT_THAT(outcome.out, Not(HasSubstr("ticket")));
  }
}

class LocalsOfPython : public Locals, public testing::WithParamInterface<std::string> {};

TEST_P(LocalsOfPython, AreShown) {
  REQUIRE_RUNTIME("python-" + GetParam(), "python3");
  start_asleep(
      {runtime_program("python-" + GetParam(), "python3"), kLocalsFolder + "/programs/values.py"});
  dump();
  const std::string in = values_.contains("settle:") ? "settle:" : "Account.settle:";
  EXPECT_THAT(value(in + "self"),
              testing::AllOf(StartsWith("<Account at 0x"), HasSubstr("balance = 250")));
  const std::map<std::string, std::string> expected = {
      {"amount", "12"},
      {"rest", R"(("x",))"},
      {"reason", R"("due")"},
      {"more", R"({"extra": 1})"},
      {"nothing", "None"},
      {"yes", "True"},
      {"ratio", "0.25"},
      {"whole", "3.0"},
      {"negative", "-5"},
      {"wide", "1267650600228229401496703205376"},
      {"huge", "<int of over 180 bits>"},
      {"text", "\"hé\x1b[2J😀\""},
      {"lengthy", '"' + std::string(200, 'y') + "\"… (len 5000)"},
      {"raw", R"(b"a\nb")"},
      {"numbers", "len 1000 [0, 1, 2, 3, 4, 5, 6, 7, …]"},
      {"table", R"({"a": [1, 2]})"},
      {"bag", "{7}"},
      {"counts", R"(Counter({"a": 2}))"},
      {"name", R"(Name("Ada"))"},
      {"point", "Point((1, 2))"},
      {"ring", "[[len 1 […]]]"},
      {"gone", "(not listed)"}};
  for (const auto& [name, text] : expected) EXPECT_EQ(value(in + name), text);
  EXPECT_EQ(
      shell(folder_,
            R"(jq -c '[.processes[0].values[0].frames[] | select(.function | endswith("settle"))
                                     | .variables[] | select(.argument).name]' live.json)"),
      "[\"self\",\"amount\",\"reason\",\"rest\",\"more\"]\n");
}

INSTANTIATE_TEST_SUITE_P(Versions, LocalsOfPython,
                         testing::Values("3.8", "3.10", "3.11", "3.12", "3.13", "3.14", "3.14t"),
                         [](const auto& tested) { return "3_" + tested.param.substr(2); });

TEST_F(Locals, OfRunningPythonAreReadWithinItsStop) {
  REQUIRE_ROOT();
  REQUIRE_PROGRAM("python3");
  start_spinning({"python3", kLocalsFolder + "/programs/values.py", "spin"});
  dump("live.json", {"--always-stop", target_->id()});
  const std::string in = values_.contains("settle:") ? "settle:" : "Account.settle:";
  EXPECT_EQ(value(in + "table"), R"({"a": [1, 2]})");
}

}  // namespace
}  // namespace hotstack::test
