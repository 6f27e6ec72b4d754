#include <gmock/gmock.h>

#include <algorithm>
#include <filesystem>
#include <functional>
#include <regex>
#include <set>

#include "analyze/analyze.h"
#include "e2e_runtimes/recorded.h"
#include "support/require.h"

namespace hotstack::test {
namespace julia {
namespace {

using testing::Contains;
using testing::ContainsRegex;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::Not;
using testing::StartsWith;
using Lines = std::vector<std::string>;

Arguments job(const std::string& mode) {
  return {"--startup-file=no", HOTSTACK_SOURCE_DIR "/tests/programs/job.jl", mode};
}

// What Julia's own stacktrace() says, outermost first.
Lines own_stack(Child& program) {
  Lines lines;
  for (std::string line; (line = program.read_line()) != "ready";) lines.push_back(line);
  await_settled(program.pid());
  return lines;
}

// The same of our stack, down to the caller of `stay`.
Lines callers_of_stay(const SeenStack& stack) {
  Lines lines;
  for (const Frame& frame : stack.frames) {
    if (frame.kind != frame_kind("julia")) continue;
    if (frame.function == "stay") break;
    const std::string file = std::filesystem::path(frame.file).filename();
    lines.push_back(file + ":" + std::to_string(frame.line) + " " + frame.function);
  }
  return lines;
}

Recorded recorded_until(const Arguments& arguments,
                        const std::function<bool(const SeenStack&)>& wanted) {
  std::optional<Recorded> recorded;
  EXPECT_TRUE(eventually([&] {
    return std::ranges::any_of(recorded.emplace(arguments).stacks, wanted);
  })) << *recorded;
  return std::move(*recorded);
}

auto through(const std::string& frames) {
  return
      [frames](const SeenStack& stack) { return stack.path().find(frames) != std::string::npos; };
}

// Where the kernel allows it, libuv has a thread of io_uring's, which has no stack.
uint64_t cut_samples(const Recorded& recorded) {
  uint64_t sum = 0;
  for (const SeenStack& stack : recorded.stacks) {
    if (!is_complete(stack.end) && !stack.frames.empty()) sum += stack.samples;
  }
  return sum;
}

std::string compiling_finding(const Recorded& recorded) {
  for (const Finding& finding : analyze(recorded.profile)) {
    if (finding.kind == FindingKind::compiling) return finding.text;
  }
  return "";
}

class Julia : public testing::TestWithParam<std::string> {
 protected:
  void SetUp() override { REQUIRE_RUNTIME("julia-" + GetParam(), "julia"); }
  static Arguments julia() { return {runtime_program("julia-" + GetParam(), "julia")}; }
};

INSTANTIATE_TEST_SUITE_P(Lines, Julia, testing::Values("1.10", "1.12"),
                         [](const auto& line) { return "1_" + line.param.substr(2); });

TEST_P(Julia, StacksAgreeWithJuliasOwnWhetherItRunsOrIsStopped) {
  Child program(julia() + job("spin"));
  const Lines own = own_stack(program);
  ASSERT_THAT(own, Contains("job.jl:25 ⊕"));

  const Recorded running = recorded_until({program.id(), "-n", "20"}, through("stay;spin"));
  for (const SeenStack& stack : running.stacks) {
    if (stack.tid != program.pid()) continue;
    EXPECT_EQ(callers_of_stay(stack), own);
    EXPECT_THAT(stack.path(), ContainsRegex("^_start;.*;main;.*;top-level scope;eval_body;"));
  }
  EXPECT_THAT(running.warnings(), IsEmpty());
  EXPECT_EQ(compiling_finding(running), "");

  stop_process(program.pid());
  EXPECT_EQ(callers_of_stay(Recorded({"dump", program.id()}).stack_with("stay")), own);
  const Folded folded = folded_profile({"dump", program.id()});
  EXPECT_EQ(folded.count("#step_2!#1 (job.jl);⊕ (job.jl);leaf (job.jl);stay (job.jl)"), 1)
      << folded;
  EXPECT_EQ(state_letter(program.pid()), 'T');
}

TEST_P(Julia, ATasksStackIsWholeDownToTheCFunctionThatItWaitsIn) {
  Child program(julia() + Arguments{"--threads=2"} + job("task"));
  const Lines own = own_stack(program);

  const Recorded dump = recorded_until({"dump", program.id()}, through("stay;pause"));
  const SeenStack& stack = dump.stack_with("stay");
  EXPECT_EQ(callers_of_stay(stack), own);
  EXPECT_THAT(stack.path(), StartsWith("start_task;"));
  EXPECT_EQ(cut_samples(dump), 0) << dump;
}

TEST_P(Julia, InterpretedMethodsAgreeWithJuliasOwnStack) {
  Child program(julia() + Arguments{"--compile=min"} + job("pause"));
  const Lines own = own_stack(program);

  const Recorded dump = recorded_until({"dump", program.id()}, through("stay;pause"));
  EXPECT_THAT(dump.stack_with("stay").path(), HasSubstr("jl_fptr_interpret_call;nested;"));
  EXPECT_EQ(callers_of_stay(dump.stack_with("stay")), own);
}

TEST_P(Julia, OneCommandOnTheHostTellsWhatAContainersJobIsInferring) {
  REQUIRE_ROOT();
  Contained program(julia()[0], job("inference"));
  program.child().await();
  const Recorded recorded = recorded_until({program.id(), "-n", "10"}, through("[compiling solve"));
  for (const Frame& frame : recorded.profile.frames) {
    EXPECT_THAT(frame.function,
                Not(ContainsRegex("^((julia|japi1|jfptr|j)_.*_|tojlinvoke)[0-9]+")));
  }

  const Outcome outcome = run_hotstack({program.id(), "-n", "20"});
  EXPECT_THAT(outcome.out,
              HasSubstr("spent 100% of its time in Julia's compiler, in type inference, for "
                        "solve(::Int64, ::Vector{Float64}) (job.jl:41), called from submit "
                        "(job.jl:49)."));
  EXPECT_THAT(outcome.err,
              testing::MatchesRegex("(hotstack: warning: " + kNoSymbols + "[^\n]*\n)?"));
}

TEST_P(Julia, AJobThatWasStoppedInLlvmTellsItsMethodAndCaller) {
  Child program(julia() + job("llvm"));
  program.await();
  recorded_until({"dump", program.id()}, through("llvm::DAGTypeLegalizer::run"));
  stop_process(program.pid());

  EXPECT_THAT(compiling_finding(Recorded({"dump", program.id()})),
              HasSubstr("is in Julia's compiler, in LLVM, for cube(::RefValue{Wide}) (job.jl:45), "
                        "called from submit (job.jl:49)."));
}

TEST_P(Julia, StacksStayWholeWhileOneThreadCollectsAndAnotherWaitsForIt) {
  Child program(julia() + Arguments{"--threads=2"} + job("collect"));
  program.await();

  const auto waits = [](const SeenStack& stack) {
    return stack.note.activity == "Waiting for Julia's garbage collector" &&
           through(";bystander;")(stack);
  };
  const auto collects = [](const SeenStack& stack) {
    return stack.note.activity == "Collecting Julia's garbage" && through(";litter;")(stack);
  };
  for (const auto& wanted : {std::function(waits), std::function(collects)}) {
    const Recorded recorded = recorded_until({program.id(), "-n", "20"}, wanted);
    for (const SeenStack& stack : recorded.stacks) {
      EXPECT_TRUE(!wanted(stack) || stack.end == StackEnd::root) << stack.path();
    }
  }
}

TEST_P(Julia, CodeThatIsMadeDuringTheProfileGetsItsOwnNames) {
  Child program(julia() + job("churn"));
  program.await();

  const std::regex call(R"((\w+);inner(\d+);spin)");
  std::set<std::string> seen;
  record_until(program, 100, {}, [&](const Recorded& recorded) {
    EXPECT_THAT(recorded.warnings(), IsEmpty());
    for (const SeenStack& stack : recorded.stacks) {
      const std::string path = stack.path();
      std::smatch match;
      if (!std::regex_search(path, match, call)) continue;
      EXPECT_EQ(match[1], "outer" + match[2].str());
      seen.insert(match[2]);
    }
    return seen.size() >= 5;
  });
}

// Profiles Julia 1.12 after `change` has run in the library folder of a copy, made of links.
Recorded altered(const std::string& change) {
  const std::string script = R"(
      real=$(dirname "$2")/.. && cd "$1" && mkdir bin lib lib/julia && cp "$2" bin &&
      ln -s "$real/share" "$real/etc" . && ln -s "$real"/lib/lib* lib &&
      ln -s "$real"/lib/julia/* lib/julia && cd lib/julia &&
      replace() { cp "$1.so" "$2" && ln -sf "$2" "$1.so.1.12"; } && )";
  const TempDir prefix;
  const Outcome copied = run(
      {"sh", "-c", script + change, "sh", prefix.path(), runtime_program("julia-1.12", "julia")});
  EXPECT_EQ(copied.status, 0) << copied.err;
  Child program(Arguments{prefix / "bin/julia"} + job("pause"));
  program.await();
  return recorded_until({"dump", program.id()}, through("[generated code];pause"));
}

TEST(OtherJulia, AnUnknownVersionGivesNativeFramesAndOneWarning) {
  REQUIRE_RUNTIME("julia-1.12", "julia");
  const Recorded dump = altered("replace libjulia-internal libjulia-internal.so.1.99.0");
  EXPECT_THAT(dump.warnings(), ElementsAre(StartsWith("Julia 1.99.0 shows native frames")));
  EXPECT_THAT(dump.stack_with("pause").lines(frame_kind("julia")), IsEmpty());
  EXPECT_THAT(dump.stack_with("pause").path(), HasSubstr(";eval_body;"));
}

TEST(OtherJulia, ALayoutThatFailsItsChecksGivesOneWarningAndNoInventedName) {
  REQUIRE_RUNTIME("julia-1.12", "julia");
  const Recorded dump = altered("replace libjulia-internal libjulia-internal.so.1.10.0");
  EXPECT_THAT(dump.warnings(), ElementsAre(HasSubstr("has an unknown layout")));
  for (const Frame& frame : dump.profile.frames) EXPECT_THAT(frame.file, Not(HasSubstr("job.jl")));
}

TEST(OtherJulia, AStrippedCodeGeneratorCostsOnlyTheNamesOfJitCode) {
  REQUIRE_RUNTIME("julia-1.12", "julia");
  REQUIRE_PROGRAM("strip");
  const Recorded dump =
      altered("replace libjulia-codegen libjulia-codegen.so.0 && strip libjulia-codegen.so.0");
  EXPECT_THAT(dump.warnings(), ElementsAre(HasSubstr("has no symbol table")));
  EXPECT_THAT(dump.stack_with("pause").path(), HasSubstr(";include_string;"));
}

}  // namespace
}  // namespace julia
}  // namespace hotstack::test
