#include "e2e_runtimes/php_perl.h"

namespace hotstack::test::php_perl::perl {
namespace {

using testing::ContainsRegex;
using testing::IsEmpty;

const std::string kParked = program_source("perl/parked.pl");
const std::string kSpins = program_source("perl/spins.pl");
const std::string kPark = "Shop::Cart::park";

// Those that `caller` sees, which leaves out XS subs.
std::string perl_calls(const Recorded& dump) {
  SeenStack stack = dump.stack_with(kPark);
  std::erase_if(stack.frames, [](const Frame& frame) { return frame.file.empty(); });
  return calls_of(stack);
}

}  // namespace

class EachPerl : public testing::TestWithParam<std::string> {
 protected:
  void SetUp() override { REQUIRE_MORE(!program_.empty(), "perl " + GetParam()); }

  const std::string program_ = interpreter("perl", GetParam());
};

TEST_P(EachPerl, HasTheCallsOfCallerAmongTheNativeOnes) {
  for (const char* way : {"main", "thread", "begin"}) {
    const Parked perl({program_, kParked, way});
    const Recorded dump({"dump", perl.id()});
    EXPECT_EQ(perl_calls(dump), perl.told) << way;
    const SeenStack& stack = dump.stack_with(kPark);
    EXPECT_EQ(stack.end, StackEnd::root);
    EXPECT_THAT(
        stack.path(),
        ContainsRegex("::total;List::Util::first;[^;]+;Shop::Cart::__ANON__;.*Perl_amagic_call;"
                      "Shop::Cart::describe;.*Perl_sortsv_flags;.*::park;Perl_pp_sysread;"));
    EXPECT_THAT(dump.warnings(), IsEmpty());
  }
}

INSTANTIATE_TEST_SUITE_P(Perl, EachPerl, testing::Values("5.32", "debian", "5.44"), version_name);

TEST(Perl, ARunningLoopHasItsLines) {
  REQUIRE_PROGRAM("perl");
  Child perl({"perl", kSpins});
  perl.await();
  expect_in_loop(perl, {"--always-stop"}, {8, 9});
}

TEST(Perl, TheVerdictNamesTheSubAndItsLine) {
  REQUIRE_PROGRAM("perl");
  const Parked perl({"perl", kParked});
  EXPECT_THAT(run_hotstack({"dump", perl.id()}).out,
              ContainsRegex("^[^\n]* in Shop::Cart::park \\(parked.pl:28\\) waits"));
}

TEST(Perl, ADeepStackKeepsItsInnermostCalls) {
  REQUIRE_PROGRAM("perl");
  const Parked perl({"perl", kParked});
  const Recorded dump({"dump", perl.id(), "--max-depth", "30"});
  EXPECT_EQ(dump.stack_with(kPark).end, StackEnd::max_depth);
  EXPECT_THAT(dump.stack_with(kPark).path(),
              ContainsRegex("^(Shop::Cart::descend;){15,}Shop::Cart::park;"));
}

TEST(Perl, IsReadFromACoreFile) {
  REQUIRE_PROGRAM("perl");
  REQUIRE_PROGRAM("gcore");
  const Parked perl({"perl", kParked});
  EXPECT_EQ(perl_calls(dump_of_core(perl)), perl.told);
}

TEST(Perl, IsReadFromTheHostInAContainer) {
  REQUIRE_ROOT();
  REQUIRE_RUNTIME("perl-5.44", "perl");
  Contained perl(interpreter("perl", "5.44"), {kParked});
  const std::string told = perl.child().read_line();
  perl.child().await();
  EXPECT_EQ(perl_calls(Recorded({"dump", perl.id()})), told);
}

TEST(Perl, AnUnknownVersionGivesNativeFramesAndOneWarning) {
  REQUIRE_PROGRAM("perl");
  const TempDir folder;
  // In Debian's build, a constant's address is its offset in the file.
  shell(folder,
        R"sh(cp /usr/bin/perl . && at=$(nm -D perl | awk '$3 ~ /^PL_version(@|$)/ { print $1 }') &&
      printf '\143' | dd of=perl bs=1 seek=$((0x$at)) conv=notrunc status=none)sh");
  const Parked perl({folder / "perl", kParked});
  expect_unknown_version(perl, "is Perl 5.99.*only its native frames", "Perl_runops_standard");
}

}  // namespace hotstack::test::php_perl::perl
