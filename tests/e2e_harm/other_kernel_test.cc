#include <filesystem>

#include "e2e_harm/rights.h"

namespace hotstack::test {
namespace {

// Its kernel stacks read differently, and up to Linux 6.1 a signal makes fallocate fail.
TEST(OtherKernel, DebiansOwnKeepsThePromisesToo) {
  REQUIRE_PROGRAM("qemu-system-x86_64");
  REQUIRE_PROGRAM("busybox");
  const std::string self = std::filesystem::read_symlink("/proc/self/exe");
  const std::string tests =
      "*Unnoticed.ByCallsThatFail*:*Unnoticed.ByWritesThatWait/proof:*Stacks.OfASpinnerAre*";
  const std::string kernels = HOTSTACK_BUILD_DIR "/kernels";
  Child guest({HOTSTACK_GUEST, kernels,
               "CI=true " + self + " --gtest_color=no --gtest_filter='" + tests + "'", self,
               kHotstack, target_path("confined"), target_path("cuttable"), target_path("shapes")});
  const Outcome outcome = guest.finish(std::chrono::minutes(8));
  EXPECT_EQ(outcome.status, 0) << outcome.out << outcome.err;
  EXPECT_THAT(outcome.out, testing::HasSubstr("[  PASSED  ] 9 tests"));
}

}  // namespace
}  // namespace hotstack::test
