#include "profile/merge.h"

#include <gmock/gmock.h>

#include "support/full_profile.h"
#include "support/made_profile.h"

namespace hotstack::test {
namespace {

std::string leaf_of_run(const Profile& profile, size_t thread, size_t run) {
  return profile.frames[profile.stacks.frames(profile.threads[thread].runs[run].stack)[0]].function;
}

TEST(Merge, CarriesEveryMemberOver) {
  Profile merged;
  merge_into(merged, full_profile());
  EXPECT_TRUE(merged == full_profile());
}

TEST(Merge, SharesEqualFramesAndKeepsRecordingsApart) {
  Profile merged = MadeProfile().add("main;a", 1).profile;
  merge_into(merged, MadeProfile()
                         .add("main;b", 2, ThreadState::sleeping, StackEnd::root, {"read"})
                         .add("main;a", 4)
                         .profile);
  EXPECT_EQ(merged.samples(), 7);
  EXPECT_EQ(merged.frames.size(), 3);
  ASSERT_EQ(merged.threads.size(), 2);
  EXPECT_EQ(merged.threads[1].process, 1);
  EXPECT_EQ(leaf_of_run(merged, 1, 0), "b");
  EXPECT_EQ(leaf_of_run(merged, 1, 1), "a");
  EXPECT_EQ(merged.calls[merged.threads[1].runs[0].call].syscall, "read");
}

TEST(Merge, JoinsThreadsReadFromText) {
  Profile merged = MadeProfile().add("a", 1).profile;
  Profile later = MadeProfile().thread(101, "new").add("c", 1).thread(100, "").add("b", 1).profile;
  merged.stats.rate = later.stats.rate = 0;
  merge_into(merged, later);
  EXPECT_EQ(merged.processes.size(), 1);
  ASSERT_EQ(merged.threads.size(), 2);
  EXPECT_EQ(leaf_of_run(merged, 0, 1), "b");
}

TEST(Merge, WarnsOnceOfDifferentRates) {
  Profile merged = MadeProfile().add("a", 1).profile;
  Profile slow = merged;
  slow.stats.rate = 10;
  merge_into(merged, slow);
  merge_into(merged, slow);
  EXPECT_THAT(merged.warnings, testing::ElementsAre(testing::HasSubstr("10 Hz and 100 Hz")));
}

}  // namespace
}  // namespace hotstack::test
