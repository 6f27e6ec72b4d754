// hotstack under a low `ulimit`.
#include <gmock/gmock.h>

#include "support/hotstack.h"

namespace hotstack::test {
namespace {

// Under each value, a run either gives whole stacks or names the limit. Both must occur.
void sweep(const std::string& option, uint64_t first, uint64_t last, uint64_t step) {
  const RunningTarget target("tenant", {"0", "2"});
  size_t whole = 0;
  size_t named = 0;
  for (uint64_t value = first; value <= last; value += step) {
    const Outcome outcome = run({"sh", "-c", R"(ulimit $1 $2; exec "$0" dump -f folded $3)",
                                 kHotstack, option, std::to_string(value), target.id()});
    // The dynamic loader has failed, or the C++ library before `main`.
    if (whole + named == 0 && outcome.status > 1) continue;
    if (outcome.status == 0 && Folded(outcome.out).count("doze") == 2) {
      ++whole;
    } else {
      EXPECT_THAT(outcome.err, testing::HasSubstr("ulimit " + option)) << value;
      ++named;
    }
  }
  EXPECT_GT(whole, 0U);
  EXPECT_GT(named, 0U);
}

TEST(OwnLimit, OnOpenFilesIsNamed) { sweep("-n", 4, 40, 1); }

TEST(OwnLimit, OnAddressSpaceIsNamed) { sweep("-v", 10'000, 70'000, 2'000); }

}  // namespace
}  // namespace hotstack::test
