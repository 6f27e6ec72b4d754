#include "site.h"

namespace hotstack::test {
namespace {

TEST(Gvisor, IsNamedAsTheReasonForNoStacksAndNoSleeperIsWoken) {
  REQUIRE_ROOT();
  REQUIRE_PROGRAM("runsc");
  const Site site;
  const char* script =
      R"(sh -c 'echo $$; exec "$0"' "$1" | {
           read -r pid; read -r ready
           for way in doctor dump 'dump --always-stop'; do "$0" $way $pid; echo status $?; done
           kill $pid
         })";
  const Outcome outcome =
      run({"runsc", "--root", site / "state", "--network=none", "--ignore-cgroups", "do", "sh",
           "-c", script, kStaticBinary, target_path("lodger")});
  EXPECT_EQ(outcome.out, "status 1\nstatus 1\nstatus 1\n");
  EXPECT_THAT(outcome.err, testing::ContainsRegex("(no stacks can be had under gVisor.*){3}"));
  EXPECT_THAT(outcome.err, AllOf(Not(HasSubstr("harmed")), Not(HasSubstr("--always-stop"))));
}

}  // namespace
}  // namespace hotstack::test
