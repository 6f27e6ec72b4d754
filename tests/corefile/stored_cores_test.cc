// The whole way from registers to names, with no process. stored/make has made the cores.
#include <gmock/gmock.h>

#include <span>

#include "corefile/read_core.h"
#include "support/compiled.h"

namespace hotstack::test {
namespace {

using testing::Each;
using testing::ElementsAre;
using testing::Field;

// Leaf first. The stack must be complete.
std::vector<Frame> stored_stack(const std::string& name) {
  const TempDir folder;
  shell(folder, "tar -x -f $PROGRAMS/../corefile/stored/" HOTSTACK_MACHINE ".tar.xz");
  const Profile profile = read_core({.path = folder / name + "/core", .root = folder / name}, {});
  const StackId stack = profile.threads.at(0).runs.at(0).stack;
  EXPECT_EQ(profile.stacks.end(stack), StackEnd::root);
  std::vector<Frame> frames;
  for (const FrameId id : profile.stacks.frames(stack)) frames.push_back(profile.frames[id]);
  return frames;
}

class StoredCore : public testing::TestWithParam<std::string> {};

TEST_P(StoredCore, HasEveryFrameAndNoOther) {
  std::vector<std::string> functions;
  for (const Frame& frame : stored_stack(GetParam())) {
    if (!frame.inlined) functions.push_back(frame.function);
  }
  EXPECT_THAT(functions, ElementsAre("leaf", "handler", "restorer", "interrupted", "of_any_size",
                                     "recursive", "recursive", "recursive", "main", "_start"));
}

INSTANTIATE_TEST_SUITE_P(With, StoredCore,
                         testing::Values("eh_frame", "debug_frame", "frame_pointers", "nothing"),
                         [](const auto& test) { return test.param; });

TEST(StoredCoreWithDwarf, HasLinesAndInlinedCallsAndNoGuess) {
  for (const char* name : {"eh_frame", "debug_frame"}) {
    const std::vector<Frame> frames = stored_stack(name);
    EXPECT_THAT(frames, Each(Field(&Frame::guessed, false))) << name;
    EXPECT_TRUE(frames.at(0).inlined) << name;
    for (const Frame& frame : std::span(frames).first(3)) {
      EXPECT_EQ(frame.line, marked_line("../corefile/stored/program.c", frame.function)) << name;
    }
  }
}

}  // namespace
}  // namespace hotstack::test
