#include "e2e_symbols/built_target.h"

namespace hotstack::test {
namespace {

class WithoutTables : public BuiltTarget {
 protected:
  // Returns the text report of calls.c, once its stack has been found whole.
  std::string report_of(const std::string& flags, const std::string& afterwards = "true") {
    build("gcc -O2 -fno-asynchronous-unwind-tables -fno-unwind-tables " + flags +
          " $PROGRAMS/calls.c -o app;" + afterwards);
    start();
    const Folded folded(record_until("main;outer;middle;leaf").out);
    EXPECT_EQ(folded.count("_start"), folded.total()) << folded;
    return run_hotstack({"dump", target_->id()}).out;
  }
};

TEST_F(WithoutTables, DebugFrameLeavesNothingToGuess) {
  EXPECT_THAT(report_of("-g"), Not(HasSubstr("guessed")));
}

TEST_F(WithoutTables, DebugFrameIsTakenFromTheSeparateDebugFile) {
  EXPECT_THAT(report_of("-g",
                        "objcopy --only-keep-debug app app.debug;"
                        "objcopy --strip-all --add-gnu-debuglink=app.debug app"),
              Not(HasSubstr("guessed")));
}

TEST_F(WithoutTables, FramePointersKeepTheCallerOfAFramelessLeaf) {
  EXPECT_THAT(report_of("-fno-omit-frame-pointer"), Not(HasSubstr("guessed")));
}

TEST_F(WithoutTables, AScanPassesOverStaleAddressesAndIsMarked) {
  EXPECT_THAT(report_of("-fomit-frame-pointer"), testing::ContainsRegex("outer [^\n]*guessed"));
  record({"-f", "json", "-o", folder_ / "saved.json"});
  EXPECT_THAT(run_hotstack({"report", folder_ / "saved.json"}).out,
              testing::ContainsRegex("outer [^\n]*guessed"));
}

class Musl : public BuiltTarget, public testing::WithParamInterface<const char*> {};

TEST_P(Musl, EverySleepingThreadReachesItsRoot) {
  REQUIRE_PROGRAM("musl-gcc");
  build(std::string("musl-gcc -O2 ") + GetParam() + " $PROGRAMS/waits.c -o app");
  start();
  const std::string stacks = record().out;
  for (const char* frames :
       {"run;in_sleep;sleep", "run;in_poll;poll", "run;in_fgets;fgets", "compare;pause",
        "run;in_qsort", "run;in_cond_wait;pthread_cond_timedwait", "handler;pause",
        "run;in_handler;raise", "main;pthread_timedjoin_np"}) {
    EXPECT_GT(Folded(stacks).count(frames), 0) << frames << " is not in\n" << stacks;
  }
  EXPECT_THAT(stacks, Not(testing::ContainsRegex("truncated|memset|printf")));
}

INSTANTIATE_TEST_SUITE_P(, Musl, testing::Values("", "-static", "-fno-omit-frame-pointer"));

using Go = BuiltTarget;

TEST_F(Go, AStrippedProgramHasWholeStacksWithLines) {
  REQUIRE_PROGRAM("go");
  build("go build -ldflags='-s -w' -o app $PROGRAMS/chain.go");
  start();
  record_until(
      "runtime.goexit;runtime.main;main.main;main.caller;main.outer;main.middle;main.leaf");
  const Outcome outcome = record_until("runtime.mstart1;runtime.sysmon");
  EXPECT_THAT(outcome.out, Not(HasSubstr("app+0x")));
  record_showing("chain.go:" + std::to_string(marked_line("chain.go", "caller")) + ");main.outer",
                 {"--lines"});
}

TEST_F(Go, AStackGoesFromCBackIntoTheGoroutine) {
  REQUIRE_PROGRAM("go");
  build("CC=gcc CGO_ENABLED=1 go build -o app $PROGRAMS/with_c.go");
  start();
  const Folded folded(record_until("runtime.asmcgocall;spin_in_c").out);
  EXPECT_GT(folded.count("main.main;main.callC;main._Cfunc_spin_in_c;runtime.cgocall"), 0)
      << folded;
}

}  // namespace
}  // namespace hotstack::test
