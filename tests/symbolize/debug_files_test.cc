#include "support/child.h"
#include "symbolize/module_coverage.h"
#include "symbolize/naming.h"

namespace hotstack::test {
namespace {

// A stripped program at /bin/app of a root of its own, and its debug file, which is not yet there.
class DebugFiles : public testing::Test {
 protected:
  void build(const std::string& flags = "-Wl,--build-id", const std::string& meanwhile = "true") {
    shell(folder_, "mkdir -p root/bin extra; gcc -O2 -g " + flags + " $PROGRAMS/chain.c -o full;" +
                       meanwhile +
                       "; objcopy --only-keep-debug full app.debug;"
                       "objcopy --strip-all --add-gnu-debuglink=app.debug full root/bin/app");
    outer_ = range_of(folder_, "full", "outer");
  }
  void move(const std::string& file, const std::string& to) {
    shell(folder_, fmt::format("mkdir -p $(dirname {1}); mv {0} {1}", file, to));
  }
  ModuleSource source() const {
    return {.path = "/bin/app",
            .file = shared_file(folder_ / "root/bin/app"),
            .root = std::make_shared<const RootDir>(std::move(*RootDir::open(folder_ / "root")))};
  }
  std::string by_build_id() const {
    const std::string id = source().open()->build_id();
    return "/.build-id/" + id.substr(0, 2) + "/" + id.substr(2) + ".debug";
  }
  Naming name() const { return name_all(source(), outer_, {.directories = {folder_ / "extra"}}); }
  void expect_everything() const {
    const Naming naming = name();
    EXPECT_THAT(naming.places, Contains(chain_of("chain.c")));
    EXPECT_THAT(naming.warnings, IsEmpty());
  }
  void expect_no_names(const std::string& warning) const {
    const Naming naming = name();
    EXPECT_THAT(naming.places, Each(testing::StartsWith("app+0x")));
    EXPECT_THAT(naming.warnings, ElementsAre(HasSubstr(warning)));
    EXPECT_FALSE(naming.lacked_symbols);
  }

  TempDir folder_;
  FileRange outer_;
};

TEST_F(DebugFiles, AreFoundInEveryUsualPlace) {
  build();
  for (const std::string& place : std::vector<std::string>{
           "root/usr/lib/debug" + by_build_id(), "root/bin/app.debug", "root/bin/.debug/app.debug",
           "root/usr/lib/debug/bin/app.debug", "extra" + by_build_id(),
           "extra/usr/lib/debug" + by_build_id(), "extra/app.debug", "extra/bin/app.debug",
           "extra/app", "extra/" + source().open()->build_id() + "/debuginfo"}) {
    SCOPED_TRACE(place);
    move("app.debug", place);
    expect_everything();
    move(place, "app.debug");
  }
  EXPECT_TRUE(name().lacked_symbols);
}

TEST_F(DebugFiles, AreFoundOnTheHostForATargetWithAnotherRoot) {
  build();
  ModuleSource elsewhere = source();
  elsewhere.path = folder_ / "app";
  EXPECT_THAT(name_all(elsewhere, outer_).places, Contains(chain_of("chain.c")));
}

TEST_F(DebugFiles, OfAnotherBuildAreRefusedByBuildId) {
  build();
  shell(folder_, "gcc -O1 -g $PROGRAMS/chain.c -o root/bin/app.debug");
  expect_no_names("/bin/app.debug is from another build");
  move("app.debug", "extra/app.debug");
  expect_everything();
}

TEST_F(DebugFiles, WithoutABuildIdAreCheckedByChecksum) {
  build("-Wl,--build-id=none");
  move("app.debug", "root/bin/app.debug");
  expect_everything();
  shell(folder_, "echo >> root/bin/app.debug");
  expect_no_names("is from another build");
}

TEST_F(DebugFiles, ThatWereCutShortCostOneWarning) {
  build();
  shell(folder_, "head -c 3000 app.debug > root/bin/app.debug");
  expect_no_names("/bin/app.debug is damaged");
}

TEST_F(DebugFiles, AModuleThatWasCutShortCostsOneWarning) {
  build();
  shell(folder_, "head -c -2000 full > root/bin/app");
  expect_no_names("/bin/app: the file is damaged");
}

TEST_F(DebugFiles, DamagedDwarfLeavesTheSymbols) {
  build();
  shell(folder_,
        "yes | head -c 900 > junk;"
        "objcopy --update-section .debug_info=junk full root/bin/app");
  const Naming naming = name();
  EXPECT_THAT(naming.places, ElementsAre("outer"));
  EXPECT_THAT(naming.warnings, ElementsAre(HasSubstr("debug information is damaged")));
}

TEST_F(DebugFiles, APipeInTheirPlaceIsNotOpened) {
  build();
  shell(folder_, "mkfifo root/bin/app.debug extra/app.debug");
  EXPECT_TRUE(name().lacked_symbols);
}

TEST_F(DebugFiles, ADwzSupplementIsFollowedAndChecked) {
  REQUIRE_PROGRAM("dwz");
  for (const std::string style : {"", "--dwarf-5"}) {
    SCOPED_TRACE(style);
    build("-Wl,--build-id",
          "cp full twin; dwz " + style + " -m common -M /usr/lib/debug/.dwz/common full twin");
    move("app.debug", "root/bin/app.debug");
    shell(folder_, "mkdir -p root/usr/lib/debug/.dwz; cp twin root/usr/lib/debug/.dwz/common");
    const Naming without = name();
    EXPECT_THAT(without.places, Each(testing::StartsWith("outer")));
    EXPECT_THAT(without.warnings, ElementsAre(HasSubstr(".dwz/common is from another build")));
    move("common", "root/usr/lib/debug/.dwz/common");
    expect_everything();
  }
}

TEST_F(DebugFiles, MiniDebugInfoGivesNames) {
  REQUIRE_PROGRAM("xz");
  build();
  shell(folder_,
        "objcopy -S --keep-symbol=outer app.debug mini; xz mini;"
        "objcopy --add-section .gnu_debugdata=mini.xz root/bin/app");
  EXPECT_THAT(name().places, ElementsAre("outer"));
  shell(folder_,
        "truncate -s -20 mini.xz;"
        "objcopy --update-section .gnu_debugdata=mini.xz root/bin/app");
  expect_no_names(".gnu_debugdata is damaged");
}

TEST_F(DebugFiles, SplitUnitsAreFoundAfterAMoveAndChecked) {
  build("-gsplit-dwarf");
  move("app.debug", "root/bin/app.debug");
  for (const std::string place : {"root/bin/", "extra/"}) {
    move("full-chain.dwo", place + "full-chain.dwo");
    expect_everything();
    move(place + "full-chain.dwo", "full-chain.dwo");
  }
  shell(folder_, "g++ -O1 -g -gsplit-dwarf -c $PROGRAMS/chain.cc -o full-chain.o");
  const Naming naming = name();
  EXPECT_THAT(naming.places, Each(testing::StartsWith("outer chain.c:")));
  EXPECT_THAT(naming.warnings, ElementsAre(HasSubstr("from another build")));
}

TEST_F(DebugFiles, CoverageTellsWhatAModuleLacks) {
  build();
  ModuleCoverage coverage = module_coverage(source());
  EXPECT_TRUE(coverage.readable && coverage.unwind_tables);
  EXPECT_FALSE(coverage.symbols || coverage.lines);

  build("-fno-asynchronous-unwind-tables");
  EXPECT_FALSE(module_coverage(source()).unwind_tables);
  move("app.debug", "root/bin/app.debug");
  coverage = module_coverage(source());
  EXPECT_TRUE(coverage.symbols && coverage.lines && coverage.unwind_tables);
}

}  // namespace
}  // namespace hotstack::test
