// What the text report puts first, and what it says of its own samples.
#include <gmock/gmock.h>

#include <sstream>

#include "formats/text/text.h"
#include "support/made_profile.h"

namespace hotstack::test {
namespace {

using testing::HasSubstr;
using testing::Not;

std::string first_stacks_of(const MadeProfile& made) {
  std::ostringstream out;
  write_text(made.profile, {.top = 1}, {}, out);
  return out.str();
}

TEST(TextOrder, ALockComesBeforeAnIdlePoolAndABriefDStateDoesNot) {
  MadeProfile made;
  for (const pid_t tid : {101, 102}) {
    made.thread(tid, "pool").add("main;idle", 99, ThreadState::sleeping);
  }
  made.add("main;flush", 1, ThreadState::uninterruptible);
  EXPECT_THAT(first_stacks_of(made), HasSubstr("idle"));
  made.thread(103, "payer")
      .add("main;pay;pthread_mutex_lock", 100, ThreadState::sleeping, StackEnd::root, {"futex"});
  EXPECT_THAT(first_stacks_of(made), HasSubstr("pthread_mutex_lock"));
}

TEST(TextOrder, SamplesThatWaitedForACpuAreOwnedUpTo) {
  MadeProfile made;
  made.add("main;poll", 200).add("main;poll", 200, ThreadState::sleeping);
  EXPECT_THAT(first_stacks_of(made), Not(HasSubstr("waited for a CPU")));
  made.profile.threads[0].runs[0].cpu_time /= 2;
  EXPECT_THAT(first_stacks_of(made), HasSubstr("About 50% of these waited for a CPU"));

  made.thread(101, "steady").add("main;work", 100);
  ASSERT_THAT(first_stacks_of(made), HasSubstr("waited for a CPU"));
  std::ostringstream out;
  write_text(made.profile, {.threads = {Pattern("steady")}}, {}, out);
  EXPECT_THAT(out.str(), Not(HasSubstr("waited for a CPU")));
}

}  // namespace
}  // namespace hotstack::test
