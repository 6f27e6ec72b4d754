#include "record/front/profile_builder.h"

#include <gtest/gtest.h>

#include "os/error.h"
#include "record/protocol/wire.h"

namespace hotstack::test {
namespace {

using namespace std::chrono_literals;

class Building : public testing::Test {
 protected:
  void introduce(const std::string& function) {
    builder.add(message::ProcessSeen{0, {.pid = 7}});
    builder.add(message::ThreadSeen{0, 0, 7, 0, "main"});
    builder.add(message::PlaceSeen{ModuleId::none, {.function = function}});
  }
  void tick(int count, uint64_t missed = 0) {
    slot_ += missed;
    while (count-- > 0) builder.add(message::Tick{slot_++ * 10ms, std::exchange(missed, 0)});
  }
  // Each run as "leaf start+count*period", in milliseconds.
  std::string runs() const {
    const Profile profile = builder.profile();
    std::string text;
    for (const hotstack::Run& run : profile.threads.at(0).runs) {
      text += profile.frames[profile.stacks.frames(run.stack).at(0)].function + " " +
              std::to_string(run.start / 1ms) + "+" + std::to_string(run.count) + "*" +
              std::to_string(run.period / 1ms) + ";";
    }
    return text;
  }

  ProfileBuilder builder{100, 10ms, 0s};

 private:
  uint64_t slot_ = 0;
};

TEST_F(Building, ALateSampleStandsForTheTicksSinceItWasOwed) {
  introduce("first");
  builder.add(message::PlaceSeen{ModuleId::none, {.function = "second"}});
  tick(10);
  builder.add(message::Sample{.tick = 0, .stack = {{0}}});
  builder.add(message::Sample{.tick = 3, .stack = {{1}}});
  builder.add(message::ThreadEnded{0, 8});
  EXPECT_EQ(runs(), "first 0+3*10;second 30+5*10;");
}

TEST_F(Building, ANameReachesTheSamplesThatCameBeforeIt) {
  introduce("app+0x10");
  tick(2);
  builder.add(message::Sample{.stack = {{0}}});
  EXPECT_EQ(runs(), "app+0x10 0+2*10;");
  builder.add(
      message::PlaceNamed{0, {{.function = "inner", .inlined = true}, {.function = "outer"}}});
  EXPECT_EQ(runs(), "inner 0+2*10;");
}

TEST_F(Building, NoSampleStandsForAPause) {
  introduce("idle");
  tick(2);
  builder.add(message::Sample{.stack = {{0}}});
  tick(3, 98);
  EXPECT_EQ(runs(), "idle 0+2*10;idle 1000+3*10;");
}

TEST_F(Building, ANewWorkerCarriesOnTheSameThreads) {
  introduce("before");
  tick(2);
  builder.add(message::Sample{.stack = {{0}}});
  builder.change_worker();
  introduce("after");
  tick(1);
  builder.add(message::Sample{.tick = 2, .stack = {{0}}});
  EXPECT_EQ(runs(), "before 0+2*10;after 20+1*10;");
  EXPECT_EQ(builder.profile().processes.size(), 1U);
}

TEST(Wire, AMessageComesOnlyWhenItIsWhole) {
  const Frame frame{"function", "file", 3, ModuleId{1}, FrameKind::jit, true, true};
  std::string bytes;
  append_message(message::PlaceNamed{5, {frame, frame}}, bytes);
  for (size_t size = 0; size < bytes.size(); ++size) {
    std::string_view part(bytes.data(), size);
    ASSERT_FALSE(take_message(part));
  }
  std::string_view whole = bytes;
  EXPECT_EQ(std::get<message::PlaceNamed>(*take_message(whole)).frames, std::vector(2, frame));
  EXPECT_EQ(whole, "");

  bytes[12] = 99;  // the number of frames
  whole = bytes;
  EXPECT_THROW(take_message(whole), Error);
}

}  // namespace
}  // namespace hotstack::test
