// tests/formats/samples holds one saved profile of each version of the format. They never change.
#include <fmt/format.h>
#include <gmock/gmock.h>

#include "support/compiled.h"
#include "support/hotstack.h"
#include "support/require.h"

namespace hotstack::test {
namespace {

using testing::AllOf;
using testing::HasSubstr;

const std::string kVersion1 = HOTSTACK_SOURCE_DIR "/tests/formats/samples/version-1.json";

TEST(SavedVersions, Version1KeepsEveryValue) {
  REQUIRE_PROGRAM("jq");
  const TempDir folder;
  // Findings are worked out anew, and later versions may add keys.
  const std::string changed = R"(
      del(.findings, .version) | . as $old | [paths(type != "object" and type != "array")] |
      [length > 1000, map(select(. as $p | ($old | getpath($p)) != ($new[0] | getpath($p))))])";
  EXPECT_EQ(shell(folder, fmt::format("{0} report {1} -o new.json 2>/dev/null; "
                                      "jq -c --slurpfile new new.json '{2}' {1}",
                                      kHotstack, kVersion1, changed)),
            "[true,[]]\n");
}

TEST(SavedVersions, Version1GivesItsFindings) {
  EXPECT_THAT(run_hotstack({"report", kVersion1, "--top", "0"}).out,
              AllOf(HasSubstr("Crash: "), HasSubstr("Deadlock: "), HasSubstr("Stuck fork: "),
                    HasSubstr("Memory growth: "), HasSubstr("Holding the GIL"),
                    HasSubstr("to read from a pipe")));
}

}  // namespace
}  // namespace hotstack::test
