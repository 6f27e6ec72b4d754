#include "e2e_runtimes/php_perl.h"

namespace hotstack::test::php_perl::php {
namespace {

using testing::ContainsRegex;
using testing::IsEmpty;

const std::string kParked = program_source("php/parked.php");
const std::string kSpins = program_source("php/spins.php");
const std::string kPark = "Shop\\park";

Arguments with_jit(const std::string& version) {
  const Arguments loaded = version == "8.5" ? Arguments{} : Arguments{"-dzend_extension=opcache"};
  return Arguments{interpreter("php", version), "-n"} + loaded +
         Arguments{"-dopcache.enable_cli=1", "-dopcache.file_update_protection=0",
                   "-dopcache.jit_buffer_size=4M", "-dopcache.jit=function"};
}

}  // namespace

class EachPhp : public testing::TestWithParam<std::string> {
 protected:
  void SetUp() override { REQUIRE_MORE(!program_.empty(), "php " + GetParam()); }

  const std::string program_ = interpreter("php", GetParam());
};

TEST_P(EachPhp, HasTheCallsOfDebugBacktraceAmongTheNativeOnes) {
  for (const Arguments& command :
       {Arguments{program_, "-n", kParked}, Arguments{program_, "-n", kParked, "fiber"},
        with_jit(GetParam()) + Arguments{kParked}}) {
    const Parked php(command);
    const Recorded dump({"dump", php.id()});
    const SeenStack& stack = dump.stack_with(kPark);
    EXPECT_EQ(calls_of(stack), php.told);
    EXPECT_EQ(stack.end, StackEnd::root);
    EXPECT_THAT(stack.path(),
                ContainsRegex(";array_map;.*zend_call_function;Shop.Cart::.closure.;.*zend_"
                              "generator_resume;Shop.innermost_rows;.*;fgets;zif_fgets;"));
    EXPECT_THAT(dump.warnings(), IsEmpty());
  }
}

TEST_P(EachPhp, ARunningLoopHasItsLines) {
  Child php({program_, "-n", kSpins});
  php.await();
  expect_in_loop(php, {"--always-stop"}, {8, 9});
}

INSTANTIATE_TEST_SUITE_P(Php, EachPhp, testing::Values("8.1", "debian", "8.5"), version_name);

TEST(Php, CompiledCodeHasItsFunctionButNoLine) {
  REQUIRE_PROGRAM("php");
  Child php(with_jit("debian") + Arguments{kSpins});
  php.await();
  expect_in_loop(php, {"--always-stop"}, {0});
}

TEST(Php, WithoutAStopARunningLoopHasItsFunctionButNoLine) {
  REQUIRE_ROOT();
  REQUIRE_PROGRAM("php");
  Child php({"php", "-n", kSpins});
  php.await();
  expect_in_loop(php, {"--no-stop"}, {0});
}

TEST(Php, TheVerdictNamesTheMethodAndItsLine) {
  REQUIRE_PROGRAM("php");
  const Parked php({"php", "-n", kParked});
  EXPECT_THAT(run_hotstack({"dump", php.id()}).out,
              ContainsRegex("^[^\n]* in Shop.park \\(parked.php:16\\) waits"));
}

TEST(Php, ADeepStackKeepsItsInnermostCalls) {
  REQUIRE_PROGRAM("php");
  const Parked php({"php", "-n", kParked});
  const Recorded dump({"dump", php.id(), "--max-depth", "30"});
  EXPECT_EQ(dump.stack_with(kPark).end, StackEnd::max_depth);
  EXPECT_THAT(dump.stack_with(kPark).path(),
              ContainsRegex("^(Shop.descend;){15,}Shop.park;fgets;"));
}

TEST(Php, IsReadFromACoreFile) {
  REQUIRE_PROGRAM("php");
  REQUIRE_PROGRAM("gcore");
  const Parked php({"php", "-n", kParked});
  EXPECT_EQ(calls_of(dump_of_core(php).stack_with(kPark)), php.told);
}

TEST(Php, IsReadFromTheHostInAContainer) {
  REQUIRE_ROOT();
  REQUIRE_RUNTIME("php-8.1", "php");
  Contained php(interpreter("php", "8.1"), {"-n", kParked});
  const std::string told = php.child().read_line();
  php.child().await();
  EXPECT_EQ(calls_of(Recorded({"dump", php.id()}).stack_with(kPark)), told);
}

TEST(Php, AnUnknownVersionGivesNativeFramesAndOneWarning) {
  REQUIRE_RUNTIME("php-8.1", "php");
  REQUIRE_PROGRAM("perl");
  const TempDir folder;
  const std::string program = interpreter("php", "8.1");
  shell(folder, R"(perl -0777 -pe '$api = pack "V", 20210902; s/\Q$api/pack "V", 20210903/ge' )" +
                    program + " >php; chmod +x php");
  const std::string libraries = program.substr(0, program.rfind("/bin/")) + "/lib";
  const Parked php({"env", "LD_LIBRARY_PATH=" + libraries, folder / "php", "-n", kParked});
  expect_unknown_version(php, "is PHP 8.1.*only its native frames", "execute_ex");
}

}  // namespace hotstack::test::php_perl::php
