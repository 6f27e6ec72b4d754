#include <gmock/gmock.h>

#include "support/hotstack.h"
#include "support/on_cpu.h"
#include "support/require.h"

namespace hotstack::test {
namespace {

using testing::ContainsRegex;
using testing::HasSubstr;
using testing::Not;
using testing::StartsWith;

std::string called_again(const std::string& text, int times) {
  std::string all;
  while (times-- > 0) all += text;
  return all;
}

Folded stacks_of(const std::string& program, const std::string& shape, const std::string& mode,
                 const Arguments& more = {}) {
  const RunningTarget target(program, {shape, mode});
  return folded_profile(Arguments{target.id(), "-n", "4", "-r", "500", "--no-inline"} + more);
}

class EveryBuild : public testing::TestWithParam<std::tuple<std::string, std::string>> {
 protected:
  static Folded stacks(const std::string& shape) {
    return stacks_of(std::get<0>(GetParam()), shape, std::get<1>(GetParam()));
  }

  static void expect_all_from_start(const std::string& shape, const std::string& frames) {
    const Folded profile = stacks(shape);
    EXPECT_EQ(profile.total(), 4U) << shape;
    EXPECT_EQ(profile.count(frames), 4U) << shape << profile;
    for (const auto& [stack, count] : profile.stacks) EXPECT_THAT(stack, StartsWith("_start;"));
  }
};

TEST_P(EveryBuild, StacksReachTheirRootWithTheRightNames) {
  expect_all_from_start("plain", "main;plain;inner;stay");
  expect_all_from_start("noreturn", "main;dying;fatal;stay");
  expect_all_from_start("alloca", "main;with_alloca;stay");
  expect_all_from_start("huge", "main;huge;huge;huge;stay");
  expect_all_from_start("split", "main;split;split;split;stay");
  expect_all_from_start("recursion", "main;" + called_again("recurse;", 3000) + "stay");

  for (const std::string shape : {"signal", "altstack"}) {
    for (const auto& [stack, count] : stacks(shape).stacks) {
      EXPECT_THAT(stack, ContainsRegex("^_start;.*;main;signalled;faulty;[^;]+;handler;stay"));
    }
  }
  for (const auto& [shape, frames] :
       {std::pair{"thread", "threaded;stay"}, {"coroutine", "coroutine;stay"}}) {
    const Folded profile = stacks(shape);
    EXPECT_EQ(profile.count(frames), 4U) << profile;
    EXPECT_EQ(profile.count("[truncated]"), 0U) << profile;
  }
}

const std::string kBuilds[] = {"shapes",       "shapes_unoptimized", "shapes_frame_pointers",
                               "shapes_fixed", "shapes_static",      "shapes_lld",
#ifdef __aarch64__
                               "shapes_signed"
#endif
};

INSTANTIATE_TEST_SUITE_P(Stacks, EveryBuild,
                         testing::Combine(testing::ValuesIn(kBuilds),
                                          testing::Values("spin", "sleep")),
                         [](const auto& test) {
                           return std::get<0>(test.param) + "_" + std::get<1>(test.param);
                         });

TEST(Stacks, PassThroughTheVdsoAndTheStubsBeforeIt) {
  for (const std::string program : {"shapes", "shapes_static", "shapes_lld"}) {
    const RunningTarget target(program, {"vdso", "spin"});
    const Folded profile = folded_on_cpu(target, 300, {"-r", "1000"});
    EXPECT_GE(profile.total(), 300U) << program;
    EXPECT_EQ(profile.count("main;vdso"), profile.total()) << program << profile;
    EXPECT_EQ(profile.count("[truncated]"), 0U) << program << profile;
    std::string reports;
    sample_on_cpu(target, 50, [&](const Arguments& part) {
      reports += run_hotstack(part + Arguments{"-r", "1000", "--top", "0"}).out;
    });
    EXPECT_THAT(reports, HasSubstr("[vdso]"));
  }
}

TEST(Stacks, OneThatCannotBeFinishedSaysSoAndInventsNothing) {
  for (const std::string mode : {"spin", "sleep"}) {
    const Folded profile = stacks_of("shapes", "smashed", mode);
    EXPECT_EQ(profile.count("[truncated];smashed;stay"), 4U) << mode << profile;
  }
  const RunningTarget target("shapes", {"smashed", "spin"});
  const std::string report = run_hotstack({"dump", target.id()}).out;
  EXPECT_THAT(report, HasSubstr("code outside any known module"));
  EXPECT_THAT(report, Not(HasSubstr("All stacks complete")));
}

TEST(Stacks, MaxDepthKeepsTheInnermostFramesAndMarksTheCut) {
  const Folded profile = stacks_of("shapes", "recursion", "spin", {"--max-depth", "3"});
  EXPECT_EQ(profile.count("[truncated];recurse;recurse;stay"), 4U) << profile;
}

TEST(Stacks, LibrariesThatTakeTurnsAtOneAddressNeverGetEachOthersNames) {
  // Turns much shorter than a tick, about as long, and much longer.
  for (const std::string rounds : {"500000", "5000000", "100000000"}) {
    const RunningTarget host("plugin_host",
                             {target_path("plugin_a.so"), target_path("plugin_b.so"), rounds});
    const Folded profile = folded_on_cpu(host, 400, {"-r", "500"});
    EXPECT_GT(profile.count("main;use_a;use;enter;work_a"), 40U) << rounds << profile;
    EXPECT_GT(profile.count("main;use_b;use;enter;work_b"), 40U) << rounds << profile;
    EXPECT_EQ(profile.count("use_a;use;enter;work_b"), 0U) << rounds << profile;
    EXPECT_EQ(profile.count("use_b;use;enter;work_a"), 0U) << rounds << profile;
    EXPECT_LT(profile.share("[truncated]"), 0.05) << rounds << profile;
  }
}

}  // namespace
}  // namespace hotstack::test
