#include <gmock/gmock.h>

#include <algorithm>
#include <regex>
#include <set>

#include "e2e_runtimes/recorded.h"
#include "support/compiled.h"
#include "support/processes.h"
#include "support/require.h"

namespace hotstack::test::nodejs {
namespace {

using testing::ContainsRegex;
using testing::HasSubstr;
using testing::IsEmpty;

constexpr FrameKind kJavaScript = frame_kind("js");
const std::string kPattern = R"(RegExp /^(\w+\s?)*$/)";

// "" for the system's.
std::string node_program(const std::string& version) {
  return version.empty() ? find_program("node") : runtime_program("node-" + version, "node");
}

std::vector<std::string> versions() {
  std::vector<std::string> all = {"", "22", "24", "26"};
  for (const char* optional : {"18", "20", "25"}) {
    if (!node_program(optional).empty()) all.emplace_back(optional);
  }
  return all;
}

Arguments scene(const std::string& name) { return {program_source("node/stuck.js"), name}; }

std::string place_of(const std::string& function) {
  return function + " (stuck.js:" + std::to_string(marked_line("node/stuck.js", function)) + ")";
}

// As parked.js prints them.
std::string calls_of(const SeenStack& stack) {
  std::string text;
  for (const Frame& frame : stack.frames) {
    if (frame.kind != kJavaScript || frame.file.empty()) continue;
    text.append(text.empty() ? "" : ";").append(frame.file + ":" + std::to_string(frame.line));
  }
  return text;
}

// Checks a running parked.js. Returns how many of its threads have inlined calls.
int expect_parked_calls(Child& node, const std::function<std::string()>& id) {
  constexpr int kTiers = 6;
  std::multiset<std::string> told;
  for (int i = 0; i < kTiers; ++i) {
    const std::string line = node.read_line();
    told.insert(line.substr(line.find(' ') + 1));
  }
  await_settled(std::stoi(id()));
  const Recorded dump({"dump", id()});
  std::multiset<std::string> seen;
  int inlining = 0;
  for (const SeenStack& stack : dump.stacks) {
    if (std::ranges::count(stack.frames, "park", &Frame::function) == 0) continue;
    seen.insert(calls_of(stack));
    EXPECT_EQ(stack.end, StackEnd::root) << stack.path();
    EXPECT_THAT(stack.path(), ContainsRegex(";<top level>;work;.*;outer;parts.middle;leaf;park;."));
    EXPECT_THAT(stack.path(), Not(HasSubstr("[generated code]")));
    const auto is_inlined = [](const Frame& frame) {
      return frame.function == "leaf" && frame.inlined;
    };
    inlining += std::ranges::any_of(stack.frames, is_inlined) ? 1 : 0;
  }
  EXPECT_EQ(seen, told) << dump;
  EXPECT_THAT(dump.warnings(), IsEmpty());
  return inlining;
}

// By the rule in works.js. Returns how many frames it has judged.
int expect_generated_calls(const SeenStack& stack) {
  static const std::regex kName(R"(g(\d+)_(\d))");
  int judged = 0;
  std::pair<int, int> outer;
  for (const Frame& frame : stack.frames) {
    std::smatch match;
    if (!std::regex_match(frame.function, match, kName)) continue;
    const int script = std::stoi(match[1]);
    const int depth = std::stoi(match[2]);
    EXPECT_EQ(frame.file, "g" + match[1].str() + ".js");
    EXPECT_THAT(frame.line, testing::AnyOf(0, depth + 1 + script % 5)) << stack.path();
    EXPECT_TRUE(judged++ == 0 || (script == outer.first && depth > outer.second)) << stack.path();
    outer = {script, depth};
  }
  return judged;
}

std::string verdict_of(const Child& node, const std::string& seconds) {
  const std::string report = run_hotstack({node.id(), "-d", seconds}).out;
  return std::regex_replace(report.substr(0, report.find("\n\n")), std::regex("\\s+"), " ");
}

}  // namespace

class EachNode : public testing::TestWithParam<std::string> {};

TEST_P(EachNode, HasTheCallsThatV8SeesInEveryTier) {
  REQUIRE_MORE(!node_program(GetParam()).empty(), "node " + GetParam());
  Child node({node_program(GetParam()), program_source("node/parked.js")});
  EXPECT_GE(expect_parked_calls(node, [&] { return node.id(); }), 1);
}

TEST_P(EachNode, NamesNoMethodAfterItsObjectAndKnowsWebAssembly) {
  REQUIRE_MORE(!node_program(GetParam()).empty(), "node " + GetParam());
  // The module exports a function that calls the one it imports.
  Child node({node_program(GetParam()), "-e", R"(const handlers = {
  ["on" + "Save"]() { console.log("ready"); require("fs").readSync(0, Buffer.alloc(1)); } };
const bytes = Buffer.from("0061736d01000000010401600000020701016101620000030201000705010163" +
  "00010a0601040010000b", "hex");
new WebAssembly.Instance(new WebAssembly.Module(bytes), {a: {b: handlers.onSave}}).exports.c())"});
  node.await("ready");
  await_settled(std::stoi(node.id()));
  const Recorded dump({"dump", node.id()});
  EXPECT_THAT(dump.stack_with("readSync").path(),
              ContainsRegex("WebAssembly.;(.*;)?<anonymous:2>;readSync"));
}

INSTANTIATE_TEST_SUITE_P(, EachNode, testing::ValuesIn(versions()), [](const auto& test) {
  return test.param.empty() ? "System" : "Conda" + test.param;
});

TEST(Node, IsReadStrippedInAContainer) {
  REQUIRE_ROOT();
  REQUIRE_PROGRAM("node");
  const TempDir folder;
  shell(folder, "mkdir bin; strip -o bin/node " + find_program("node"));
  Contained node(folder / "bin/node", {program_source("node/parked.js")});
  expect_parked_calls(node.child(), [&] { return node.id(); });
}

// V8 then copies its builtins to anonymous memory, if it moves them at all.
TEST(Node, IsReadWhenItsFileWasDeleted) {
  REQUIRE_PROGRAM("node");
  const TempDir folder;
  shell(folder, "cp " + find_program("node") + " node");
  Child node({"sh", "-c", R"(exec 3<"$0"; rm "$0"; exec /proc/self/fd/3 "$1")", folder / "node",
              program_source("node/parked.js")});
  expect_parked_calls(node, [&] { return node.id(); });
}

TEST(Node, TheVerdictNamesALoopThatWasReplacedOnTheStack) {
  REQUIRE_PROGRAM("node");
  Child node(Arguments{"node"} + scene("reconcile"));
  node.await("ready");
  EXPECT_THAT(verdict_of(node, "1"), HasSubstr("never left " + place_of("reconcile")));
}

TEST(Node, TheVerdictNamesARegularExpressionAndItsCaller) {
  REQUIRE_RUNTIME("node-26", "node");
  Child node(Arguments{node_program("26")} + scene("compiled"));
  node.await("ready");
  record_until(node, 2, {}, [](const Recorded& recorded) {
    return std::ranges::any_of(
        recorded.stacks, [](const SeenStack& stack) { return stack.path().ends_with(kPattern); });
  });
  EXPECT_THAT(verdict_of(node, "1"), HasSubstr(kPattern + ", under " + place_of("parseAgent")));
}

TEST(Node, ARegularExpressionThatIsInterpretedIsNamedAlsoInACore) {
  REQUIRE_PROGRAM("node");
  REQUIRE_PROGRAM("gcore");
  Child node(Arguments{"node"} + scene("interpreted"));
  node.await("ready");
  record_until(node, 2, {}, [](const Recorded& recorded) {
    return std::ranges::any_of(recorded.stacks, [](const SeenStack& stack) {
      return stack.path().find(kPattern) != std::string::npos;
    });
  });
  const TempDir folder;
  shell(folder, "gcore -o core " + node.id());
  const Recorded dump({"dump", "--core", folder / ("core." + node.id())});
  const SeenStack& stack = dump.stack_with("parseAgent");
  EXPECT_THAT(stack.path(), ContainsRegex("^_start;.*;interpreted;backtrack;parseAgent;."));
  EXPECT_THAT(stack.lines(kJavaScript),
              testing::Contains("parseAgent:" +
                                std::to_string(marked_line("node/stuck.js", "parseAgent"))));
}

TEST(Node, AHeapThatIsCollectedAgainAndAgainHasItsSizeAndLimit) {
  REQUIRE_RUNTIME("node-24", "node");
  Child node(Arguments{node_program("24"), "--expose-gc", "--single-threaded-gc",
                       "--max-old-space-size=64"} +
             scene("hoard"));
  node.await("ready");
  EXPECT_THAT(
      verdict_of(node, "2.5"),
      ContainsRegex(
          "^Garbage collection: .* The heap holds [1-5][0-9]\\.[0-9] MiB of at most 64.0 MiB"));
}

TEST(Node, CodeThatIsFreedLendsItsNameToNoOther) {
  REQUIRE_RUNTIME("node-24", "node");
  Child node({node_program("24"), program_source("node/works.js"), "churn"});
  node.await("ready");
  int judged = 0;
  record_until(node, 300, {"-r", "499"}, [&](const Recorded& recorded) {
    for (const SeenStack& stack : recorded.stacks) judged += expect_generated_calls(stack);
    return judged > 0;
  });
}

TEST(Node, AnUnknownVersionGivesNativeFramesAndOneWarning) {
  const TempDir folder;
  shell(folder, "cc -rdynamic $PROGRAMS/node/unknown_v8.c -o node");
  Child node({folder / "node"});
  node.await();
  const Recorded dump({"dump", node.id()});
  EXPECT_THAT(dump.warnings(), testing::ElementsAre(ContainsRegex("JavaScript.*has V8 99.1")));
  EXPECT_THAT(dump.stack_with("main").path(), HasSubstr("pause"));
  EXPECT_THAT(run_hotstack({"doctor", node.id()}).out, ContainsRegex("Language frames: .*V8 99.1"));
}

}  // namespace hotstack::test::nodejs
