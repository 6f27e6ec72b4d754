#include "capture/safety/calls.h"

#include <gtest/gtest.h>
#include <sys/socket.h>

#include "capture/safety/call_signs.h"

namespace hotstack {
namespace {

using Kind = Descriptor::Kind;
using std::chrono::milliseconds;

Repair repair_on(const Descriptor& descriptor, const KernelCall& call, int64_t result) {
  return repair_for(call, result, [&](int) { return descriptor; });
}

TEST(Repair, FinishesWhatAStopHasCut) {
  EXPECT_EQ(repair_on({Kind::pipe}, {"write", {1, 0, 100000}}, 65536), Repair::resume);
  EXPECT_EQ(repair_on({Kind::terminal}, {"write", {1, 0, 80}}, 20), Repair::resume);
  EXPECT_EQ(repair_on({Kind::generator}, {"read", {3, 0, 100000}}, 4096), Repair::restart);
  EXPECT_EQ(repair_on({}, {"epoll_wait"}, -EINTR), Repair::restart);
}

TEST(Repair, LeavesAloneWhatIsShortByNature) {
  const KernelCall whole{"recvfrom", {3, 0, 100000, MSG_WAITALL}};
  EXPECT_EQ(repair_on({Kind::other_socket}, whole, 100), Repair::none);
  EXPECT_EQ(repair_on({Kind::stream_socket}, {"recvfrom", {3, 0, 100000}}, 100), Repair::none);
  EXPECT_EQ(repair_on({Kind::pipe, false}, {"write", {1, 0, 100000}}, 65536), Repair::none);
  EXPECT_EQ(repair_on({Kind::file}, {"write", {1, 0, 100000}}, 4096), Repair::none);
  EXPECT_EQ(repair_on({Kind::file}, {"read", {3, 0, 100000}}, 4096), Repair::none);
  EXPECT_EQ(repair_on({}, {"close"}, -EINTR), Repair::none);
}

TEST(Repair, GoesOnInTheMiddleOfAVector) {
  const std::array<uint64_t, 6> elements = {0x1000, 10, 0x2000, 20, 0x3000, 30};
  const auto rest_after = [&](uint64_t done) {
    std::vector<std::array<uint64_t, 4>> calls;
    const auto rest = rest_of({"writev", {1, 0x9000, 3}}, done, [&](AddressRange) {
      return std::string(reinterpret_cast<const char*>(elements.data()), sizeof elements);
    });
    for (const CallPart& part : rest.value()) {
      calls.push_back({part.number ? 1U : 0U, part.arguments[1], part.arguments[2], part.size});
    }
    return calls;
  };
  using Calls = std::vector<std::array<uint64_t, 4>>;
  EXPECT_EQ(rest_after(4), (Calls{{1, 0x1004, 6, 6}, {0, 0x9010, 2, 50}}));
  EXPECT_EQ(rest_after(30), (Calls{{0, 0x9020, 1, 30}}));
  EXPECT_EQ(rest_after(59), (Calls{{1, 0x301d, 1, 1}}));
  EXPECT_EQ(rest_after(60), Calls{});
}

// A thread that does that much in every 10 ms, for 0.1 s.
Signs signs_of(uint64_t bytes_written, uint64_t sleeps, const DescriptorKinds& descriptors) {
  CallSigns signs;
  for (uint64_t step = 0; step <= 10; ++step) {
    signs.note(
        {ProcIo{.written = {step, step * bytes_written}}, step * sleeps, milliseconds(10 * step)},
        Instant{} + milliseconds(10 * step));
  }
  return signs.judge(descriptors, Instant{} + milliseconds(100));
}

TEST(CallSigns, LargeWritesCountOnlyIfTheyCanWait) {
  const DescriptorKinds piped{.blocking_output = true};
  EXPECT_EQ(signs_of(100000, 1, piped), Signs::cuttable_calls);
  EXPECT_EQ(signs_of(100000, 0, piped), Signs::never_sleeps);
  EXPECT_EQ(signs_of(100000, 1, {}), Signs::harmless_calls);
  EXPECT_EQ(signs_of(80, 1, piped), Signs::harmless_calls);
}

TEST(CallSigns, AFilterFromFileToFileIsHarmlessAndACopyInTheKernelIsNot) {
  const auto signs_with = [](uint64_t bytes_written) {
    CallSigns signs;
    for (uint64_t step = 0; step <= 10; ++step) {
      const ProcIo io{{step, step * 65536}, {step, step * bytes_written}, step * bytes_written};
      signs.note({io, step, {}, milliseconds(10 * step)}, Instant{} + milliseconds(10 * step));
      for (int sleep = 0; sleep < 2; ++sleep) signs.saw_asleep(false, {});
    }
    return signs.judge({.blocking_output = true}, Instant{} + milliseconds(100));
  };
  EXPECT_EQ(signs_with(30000), Signs::harmless_calls);
  EXPECT_EQ(signs_with(65536), Signs::cuttable_calls);
}

TEST(CallSigns, AThreadThatHasNotRunHasShownNothing) {
  CallSigns signs;
  const Instant later = Instant{} + milliseconds(500);
  for (const Instant now : {Instant{}, later}) signs.note({ProcIo{}}, now);
  EXPECT_EQ(signs.judge({.blocking_output = true}, later), Signs::too_early);
  signs.note({.io = ProcIo{}, .user_time = milliseconds(10)}, later);
  EXPECT_EQ(signs.judge({.blocking_output = true}, later), Signs::never_sleeps);
}

TEST(CallSigns, ASightingFadesButAStopThatMetACallDoesNot) {
  const Instant later = Instant{} + std::chrono::minutes(1);
  CallSigns signs;
  signs.note({ProcIo{}}, {});
  EXPECT_EQ(signs.judge({}, {}), Signs::too_early);
  signs.saw_asleep(true, {});
  EXPECT_EQ(signs.judge({}, {}), Signs::cuttable_calls);
  EXPECT_EQ(signs.judge({}, later), Signs::never_sleeps);
  signs.misjudged();
  EXPECT_EQ(signs.judge({}, later), Signs::cuttable_calls);
}

}  // namespace
}  // namespace hotstack
