#include <gmock/gmock.h>

#include <csignal>
#include <filesystem>

#include "support/compiled.h"
#include "support/hotstack.h"
#include "support/require.h"

namespace hotstack::test::probing {
namespace {

using testing::AllOf;
using testing::ContainsRegex;
using testing::HasSubstr;
using testing::Not;

const std::string kProbed = target_path("probed");

// hotstack, once it has set its probes in a running target.
class Probing {
 public:
  explicit Probing(const Arguments& arguments, const Arguments& wrapper = {})
      : child_(Arguments{"sh", "-c", "exec \"$@\" 2>\"$0\"", folder_ / "said"} + wrapper +
               Arguments{kHotstack} + arguments + Arguments{"-v", "-d", "0"}) {
    await_probes(1);
  }

  Child* operator->() { return &child_; }
  std::string said() const { return read_file(folder_ / "said").value_or(""); }
  void await_probes(size_t count) const {
    const auto are_set = [&] {
      const std::string text = said();
      size_t found = 0;
      for (size_t at = 0; (at = text.find("the probes are ready", at)) != text.npos; ++at) ++found;
      return found >= count;
    };
    if (!eventually(are_set)) throw std::runtime_error("no probe was set: " + said());
  }
  std::string finish() {
    child_.signal(SIGINT);
    const Outcome outcome = child_.finish();
    EXPECT_EQ(outcome.status, 0) << said();
    return outcome.out;
  }

 private:
  const TempDir folder_;
  Child child_;
};

// A probe may take 100 ms at once, and has room for 60 stacks at the least. So few hits are never
// thinned or lost, however slow the machine is.
class Probes : public testing::Test {
 protected:
  void SetUp() override { REQUIRE_ROOT(); }

  void have_done(const std::string& order) {
    target_.send(order + "\n");
    target_.await("done");
  }
  Arguments probe(const Arguments& arguments) const {
    return Arguments{"probe", target_.id()} + arguments;
  }
  std::string refusal_of(const Arguments& arguments, int status = 1) const {
    const Outcome outcome = run_hotstack(probe(arguments));
    EXPECT_EQ(outcome.status, status) << outcome.err;
    EXPECT_EQ(outcome.out, "");
    return outcome.err;
  }

  RunningTarget target_{"probed"};
};

TEST_F(Probes, CallsAreCountedExactlyInThreadsThatAreBornLater) {
  Probing probing(probe({"--call", "handle", "-f", "folded"}));
  for (const char* order : {"left 7", "right 3", "thread 20", "fork 2"}) have_done(order);
  const Folded hits(probing.finish());
  EXPECT_EQ(hits.total(), 30) << hits;
  EXPECT_EQ(hits.count("act;from_left;handle"), 7) << hits;
  EXPECT_EQ(hits.count("act;from_right;handle"), 3) << hits;
  EXPECT_EQ(hits.count("call_once;from_left;handle"), 20) << hits;
}

TEST_F(Probes, ForkedChildrenAreCountedWithChildren) {
  Probing probing(probe({"--call", "handle", "--children", "-f", "folded"}));
  have_done("fork 5");
  EXPECT_EQ(Folded(probing.finish()).count("from_left;handle"), 5);
}

TEST_F(Probes, ReportHoldsNoValueAndIsTheSameWhenSaved) {
  const TempDir folder;
  Probing probing(probe({"--call", "handle", "--call", "rare", "-o", "-", "-o", folder / "p.json"}),
                  {target_path("confined"), "perf"});
  have_done("right 4");
  const std::string report = probing.finish();
  EXPECT_THAT(report,
              ContainsRegex("^Probed for .*: handle was called 4 times, all from from_right "
                            "\\(probed.cc:[0-9]+\\); rare was not called.\n"));
  EXPECT_THAT(report + folder.read("p.json"),
              AllOf(Not(HasSubstr("\\\"right")), Not(HasSubstr("register"))));
  EXPECT_EQ(run_hotstack({"report", folder / "p.json"}).out, report);
}

TEST_F(Probes, PrintShowsEachCallsArguments) {
  Probing probing(probe({"--call", "handle", "--print"}));
  have_done("left 2");
  EXPECT_THAT(probing.finish(),
              AllOf(ContainsRegex("handle\\(id = 100, text = .*\"left.* from from_left"),
                    HasSubstr("handle(id = 101, "), Not(HasSubstr("\033"))));
}

TEST_F(Probes, WithoutDebugInformationPrintShowsRegisters) {
  const TempDir folder;
  shell(folder, "strip -g -o bare " + kProbed);
  EXPECT_THAT(
      run_hotstack({"probe", "--call", "handle", "--print", "--", folder / "bare", "left", "1"})
          .out,
      ContainsRegex("handle\\(registers: [a-z0-9]+ = 0x64, "));
}

TEST_F(Probes, WritesAreToldByMemberAndByAddress) {
  const std::string source = *read_file(PROBED_SOURCES "/probed.cc");
  const auto line =
      1 + std::count(source.data(), source.data() + source.find("// in set_limit"), '\n');
  for (const std::string& place :
       Arguments{"config.limit", "config+12:4", target_.greeting() + ":4"}) {
    Probing probing(probe({"--write", place}));
    have_done("limit 3");
    EXPECT_THAT(probing.finish(),
                HasSubstr(place + " was written to 3 times, all in set_limit (probed.cc:" +
                          std::to_string(line) + ")."));
  }
}

TEST_F(Probes, WriteToTwoWatchedWordsIsOneHit) {
  Probing probing(probe({"--write", "pair", "-f", "folded"}));
  have_done("pair 5");
  EXPECT_EQ(Folded(probing.finish()).total(), 5);
}

TEST_F(Probes, OverloadsClonesAndIndirectFunctionsAreFound) {
  have_done("span 1");
  Probing probing(probe({"--call", "Cart::add(int)", "--call", "cloned", "--call", "strspn"}));
  for (const char* order : {"cart 3", "clones 4", "span 5"}) have_done(order);
  EXPECT_THAT(probing.finish(), AllOf(HasSubstr("Cart::add(int) was called 6 times"),
                                      HasSubstr("cloned was called 8 times"),
                                      HasSubstr("strspn was called 5 times")));
}

TEST_F(Probes, FunctionsWithOneCodeAreNamedTogether) {
  const TempDir folder;
  shell(folder,
        "echo 'void on_ok(void) {} void on_error(void) __attribute__((alias(\"on_ok\")));"
        "int main(void) { on_ok(); }' | gcc -x c -o app -");
  EXPECT_THAT(run_hotstack({"probe", "--call", "on_error", "--", folder / "app"}).out,
              HasSubstr("on_error or on_ok was called"));
}

TEST_F(Probes, PartlyInlinedFunctionGivesALeastCount) {
  Probing probing(probe({"--call", "sometimes"}));
  have_done("inlined 2");
  EXPECT_THAT(probing.finish(), HasSubstr("sometimes was called at least 2 times"));
  EXPECT_THAT(probing.said(), HasSubstr("also inlined into calls_both_ways"));
}

TEST_F(Probes, ProbeIsSetAgainAfterAnExec) {
  Probing probing(probe({"--call", "handle", "-f", "folded"}));
  target_.send("exec 1\n");
  target_.await("ready");
  probing.await_probes(2);
  have_done("right 3");
  EXPECT_EQ(Folded(probing.finish()).count("from_right;handle"), 3);
}

// With a trap at each call, those would take minutes at the least.
TEST_F(Probes, HotProbeIsThinnedAndSaysSo) {
  Probing probing(probe({"--call", "handle"}));
  have_done("right 3000000");
  EXPECT_THAT(probing.finish(),
              ContainsRegex("handle was called at least [0-9,]+ times.* Thinned to cost"));
}

TEST_F(Probes, NothingIsLeftBehindByAKill) {
  const Arguments four =
      probe({"--call", "handle", "--call", "rare", "--call", "clear", "--write", "total"});
  Probing killed(four);
  EXPECT_THAT(refusal_of({"--call", "absorbs"}), HasSubstr("no hardware breakpoint to spare"));
  killed->signal(SIGKILL);
  EXPECT_TRUE(eventually([&] {
    return run_hotstack(four + Arguments{"-d", "200ms"}).status == 0;
  }));
  have_done("left 1");
}

TEST_F(Probes, EachRefusalGivesTheWayForward) {
  EXPECT_THAT(refusal_of({"--call", "vanished"}),
              AllOf(HasSubstr("is inlined"), HasSubstr("(absorbs)")));
  EXPECT_THAT(refusal_of({"--call", "Cart::add"}),
              AllOf(HasSubstr("ambiguous"), HasSubstr("shop::Cart::add(int)"),
                    HasSubstr("shop::Cart::add(char const*)")));
  EXPECT_THAT(refusal_of({"--call", "from_lfet"}), HasSubstr("similar names: from_left"));
  EXPECT_THAT(refusal_of({"--write", "config"}), HasSubstr("name a member"));
  EXPECT_THAT(refusal_of({"--write", "config.slots[4]"}), HasSubstr("config.slots has 4 elements"));
  EXPECT_THAT(refusal_of({"--write", "per_thread"}), HasSubstr("thread-local"));
  EXPECT_THAT(refusal_of({"--write", "0x10"}), HasSubstr("no memory at 0x10"));
  EXPECT_THAT(refusal_of({"--write", "total:0"}, 2), HasSubstr("1 to 32 bytes"));
  EXPECT_THAT(refusal_of({"--call=a", "--call=b", "--call=c", "--write=d", "--call=e"}, 2),
              HasSubstr("fifth probe"));
  EXPECT_THAT(
      run(Arguments{target_path("confined"), "neither", kHotstack} + probe({"--call", "handle"}))
          .err,
      AllOf(HasSubstr("perf events are not allowed"), HasSubstr("PERFMON")));
}

TEST_F(Probes, CommandIsProbedFromItsFirstCallAndKeepsItsStatus) {
  const Outcome outcome =
      run_hotstack({"probe", "--call", "handle", "-f", "folded", "--", kProbed, "left", "9"});
  EXPECT_EQ(outcome.status, 7) << outcome.err;
  EXPECT_EQ(Folded(outcome.out).count("main;act;from_left;handle"), 9) << outcome.out;
  const Outcome refused = run_hotstack({"probe", "--call", "Cart::add", "--", kProbed});
  EXPECT_EQ(refused.status, 1);
  EXPECT_EQ(refused.out, "");
}

TEST_F(Probes, RustMethodIsFoundByItsType) {
  REQUIRE_PROGRAM("rustc");
  const TempDir folder;
  shell(folder, "rustc -o probed $PROGRAMS/probed.rs");
  EXPECT_THAT(run_hotstack({"probe", "--call", "Index::put", "--", folder / "probed"}).out,
              HasSubstr("Index::put was called 2 times, all from probed::main"));
}

TEST_F(Probes, GoFunctionIsCountedOnceThoughItsStackGrows) {
  REQUIRE_PROGRAM("go");
  const TempDir folder;
  shell(folder, "GOCACHE=" HOTSTACK_BUILD_DIR
                "/go-cache CGO_ENABLED=0 go build -ldflags=-s -o probed $PROGRAMS/probed.go");
  EXPECT_THAT(run({"env", "GODEBUG=asyncpreemptoff=1", kHotstack, "probe", "--call", "main.descend",
                   "--", folder / "probed"})
                  .out,
              HasSubstr("main.descend was called 12 times"));
}

std::string only_report_in(const std::string& folder) {
  const std::vector<std::filesystem::path> incidents(std::filesystem::directory_iterator(folder),
                                                     {});
  EXPECT_EQ(incidents.size(), 1);
  return read_file(incidents.at(0) / "report.txt").value_or("");
}

TEST_F(Probes, WatchReportsTheStackOfAWriteAndNoValue) {
  const TempDir folder;
  Probing watch({"watch", target_.id(), "--on-write", "config.limit", "--max-incidents", "1",
                 "--dir", folder / "in"});
  have_done("limit 1");
  EXPECT_EQ(watch->finish().status, 0) << watch.said();
  EXPECT_THAT(
      only_report_in(folder / "in"),
      AllOf(ContainsRegex("^Trigger: write: thread [0-9]+ \"probed\" wrote to config.limit"),
            HasSubstr("set_limit"), Not(HasSubstr("limit = "))));
}

TEST_F(Probes, WatchReportsValuesAtACallJustBeforeTheJobEnds) {
  const TempDir folder;
  const Outcome outcome = run_hotstack({"watch", "--on-call", "handle", "--locals", "--on-crash",
                                        "--dir", folder / "in", "--", kProbed, "left", "3"});
  EXPECT_EQ(outcome.status, 7) << outcome.err;
  EXPECT_THAT(only_report_in(folder / "in"),
              AllOf(HasSubstr("Trigger: call: "), HasSubstr("from_left"), HasSubstr("id = 100")));
  const Outcome refused =
      run_hotstack({"watch", target_.id(), "--on-call", "absent", "--dir", folder / "in"});
  EXPECT_EQ(refused.status, 1);
  EXPECT_THAT(refused.err, HasSubstr("cannot probe absent"));
}

}  // namespace
}  // namespace hotstack::test::probing
