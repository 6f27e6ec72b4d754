#include "profile/views/view.h"

#include <gmock/gmock.h>

#include "os/error.h"
#include "profile/views/fold.h"
#include "support/made_profile.h"

namespace hotstack::test {
namespace {

using testing::ElementsAre;

std::vector<std::string> viewed(const View& view) {
  MadeProfile made;
  made.thread(100, "main").add("main@a.c:1;work@a.c:5;+hash@src/h.h:9", 6);
  made.add("main@a.c:1;work@a.c:7", 3);
  made.thread(1001, "pool-1").add("start;wait;!futex_wait", 9, ThreadState::sleeping);
  const Profile shown = apply_view(made.profile, view);
  Labeller labeller(shown, view);
  std::vector<std::string> lines;
  for (const FoldedStack& stack : fold(shown, view, labeller)) {
    std::string line;
    for (const LabelId label : stack.labels) line += labeller.text(label) + ";";
    lines.push_back(line + std::to_string(stack.count));
  }
  return lines;
}

TEST(View, ShowsEveryUserFrameByDefault) {
  EXPECT_THAT(viewed({}), ElementsAre("main;work;3", "main;work;hash;6", "start;wait;9"));
}

TEST(View, KeepsOneState) {
  EXPECT_THAT(viewed({.state = StateFilter::waiting}), ElementsAre("start;wait;9"));
  EXPECT_THAT(viewed({.state = StateFilter::running}),
              ElementsAre("main;work;3", "main;work;hash;6"));
}

TEST(View, KeepsThreadsByNameOrWholeId) {
  EXPECT_THAT(viewed({.threads = {Pattern("^pool-\\d")}}), ElementsAre("start;wait;9"));
  EXPECT_THAT(viewed({.threads = {Pattern("100")}}),
              ElementsAre("main;work;3", "main;work;hash;6"));
}

TEST(View, KeepsAndDropsStacksByAnyFrame) {
  EXPECT_THAT(viewed({.include = {Pattern("work")}, .exclude = {Pattern("hash")}}),
              ElementsAre("main;work;3"));
}

TEST(View, FramesThatAreLeftOutDoNotMatch) {
  EXPECT_THAT(viewed({.include = {Pattern("futex")}}), ElementsAre());
  EXPECT_THAT(viewed({.include = {Pattern("futex")}, .kernel = true}),
              ElementsAre("start;wait;futex_wait_[k];9"));
}

TEST(View, MergesStacksThatDifferOnlyInInlinedFrames) {
  EXPECT_THAT(viewed({.inlined = false}), ElementsAre("main;work;9", "start;wait;9"));
}

TEST(View, GroupsByLine) {
  EXPECT_THAT(
      viewed({.state = StateFilter::running, .lines = true}),
      ElementsAre("main (a.c:1);work (a.c:5);hash (h.h:9);6", "main (a.c:1);work (a.c:7);3"));
}

TEST(View, TheThreadStaysTheRootOfAReversedStack) {
  EXPECT_THAT(viewed({.state = StateFilter::waiting, .by_thread = true, .reverse = true}),
              ElementsAre("pool-1 (1001);wait;start;9"));
}

TEST(Pattern, AMistakeIsAUsageError) { EXPECT_THROW(Pattern("a("), UsageError); }

}  // namespace
}  // namespace hotstack::test
