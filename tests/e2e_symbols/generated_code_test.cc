#include <unistd.h>

#include "e2e_symbols/built_target.h"

namespace hotstack::test {
namespace {

class Runtime : public BuiltTarget {
 protected:
  void TearDown() override {
    if (target_) unlink(("/tmp/perf-" + target_->id() + ".map").c_str());
  }
  void start_node(const std::string& option) {
    start("node " + option + " " + program_source("node/wasm.js"));
  }
};

TEST_F(Runtime, WebAssemblyIsNamedFromNodesPerfMap) {
  REQUIRE_PROGRAM("node");
  start_node("--perf-basic-prof");
  EXPECT_THAT(record_showing("wasm-function[0]", {}).out, HasSubstr(";outer (wasm.js);"));
}

TEST_F(Runtime, WebAssemblyIsNamedFromNodesJitdumpEvenBeforeThatIsFlushed) {
  REQUIRE_PROGRAM("node");
  start_node("--perf-prof");
  record_showing("wasm-function[0]", {});
}

TEST_F(Runtime, LlvmIsNamedThroughTheGdbInterfaceWithInlinedCalls) {
  REQUIRE_PROGRAM("lli");
  build("clang -O2 -g -emit-llvm -c $PROGRAMS/chain.c");
  start("lli chain.bc");
  const Folded folded(record_until("main;outer;middle;leaf").out);
  EXPECT_GT(folded.count("_start"), 0) << folded;
}

// The program is pid 1 of a container with a /tmp of its own.
class ContainedJit : public BuiltTarget {
 protected:
  void SetUp() override {
    REQUIRE_ROOT();
    build("gcc -O2 -pthread $PROGRAMS/generates.c -o app; mkdir tmp");
    start("unshare --pid --mount --fork --kill-child sh -c 'mount --bind tmp /tmp; exec ./app'");
  }
  void announce(const std::string& name) const {
    target_->send(name + "\n");
    target_->await("ready");
  }
  Outcome record_inside() const { return record({"--children", "--cpu"}); }
};

TEST_F(ContainedJit, AReusedAddressHasEachNameInItsTime) {
  announce("first");
  record_until("call_generated;first", {"--children"});
  // Names change for as long as it is profiled, so some samples fall on either side of a change.
  Child profiler({"sh", "-c",
                  kHotstack + " -n 50 -f folded --children --cpu -o " + (folder_ / "out") + " " +
                      target_->id()});
  int round = 0;
  ASSERT_TRUE(eventually([&] {
    announce("name" + std::to_string(++round));
    return state_letter(profiler.pid()) == 'Z';
  }));
  const Folded folded(folder_.read("out"));
  int names = 0;
  for (const auto& [leaf, count] : folded.leaves()) names += leaf.starts_with("name") ? 1 : 0;
  EXPECT_GT(names, 1) << folded;
  EXPECT_THAT(record_inside().out, HasSubstr("call_generated;name" + std::to_string(round) + " "));
}

TEST_F(ContainedJit, AStaleOrForeignMapIsRefused) {
  announce("stale");
  record_until("call_generated;stale", {"--children"});
  for (const auto& [change, reason] :
       {std::pair("touch -d yesterday tmp/perf-1.map", "/tmp/perf-1.map is older than the process"),
        std::pair("touch tmp/perf-1.map; chown 12345 tmp/perf-1.map", "belongs to another user")}) {
    build(change);
    const Outcome outcome = record_inside();
    EXPECT_THAT(outcome.out, HasSubstr("call_generated;[generated code]"));
    EXPECT_THAT(outcome.err, HasSubstr(reason));
  }
}

TEST_F(ContainedJit, ADamagedMapCostsOneWarning) {
  build("head -c 5000 app > tmp/perf-1.map");
  const Outcome outcome = record_until("call_generated;[generated code]", {"--children", "--cpu"});
  const size_t first = outcome.err.find("perf-1.map");
  EXPECT_NE(first, std::string::npos) << outcome.err;
  EXPECT_EQ(first, outcome.err.rfind("perf-1.map")) << outcome.err;
}

}  // namespace
}  // namespace hotstack::test
