#include "capture/safety/calls.h"

#include <gtest/gtest.h>
#include <sys/socket.h>

#include "capture/safety/call_signs.h"

namespace hotstack {
namespace {

using Kind = Descriptor::Kind;
using std::chrono::milliseconds;

Repair::Kind repair_on(const Descriptor& descriptor, const KernelCall& call, int64_t result) {
  return repair_for(call, result, [&](int) { return descriptor; }).kind;
}

TEST(Repair, FinishesWhatAStopHasCut) {
  EXPECT_EQ(repair_on({Kind::pipe}, {"write", {1, 0, 100000}}, 65536), Repair::Kind::resume);
  EXPECT_EQ(repair_on({Kind::terminal}, {"write", {1, 0, 80}}, 20), Repair::Kind::resume);
  EXPECT_EQ(repair_on({Kind::generator}, {"read", {3, 0, 100000}}, 4096), Repair::Kind::restart);
  EXPECT_EQ(repair_on({}, {"epoll_wait"}, -EINTR), Repair::Kind::restart);
}

TEST(Repair, LeavesAloneWhatIsShortByNature) {
  const KernelCall whole{"recvfrom", {3, 0, 100000, MSG_WAITALL}};
  EXPECT_EQ(repair_on({Kind::other_socket}, whole, 100), Repair::Kind::none);
  EXPECT_EQ(repair_on({Kind::stream_socket}, {"recvfrom", {3, 0, 100000}}, 100),
            Repair::Kind::none);
  EXPECT_EQ(repair_on({Kind::pipe, false}, {"write", {1, 0, 100000}}, 65536), Repair::Kind::none);
  EXPECT_EQ(repair_on({Kind::file}, {"write", {1, 0, 100000}}, 4096), Repair::Kind::none);
  EXPECT_EQ(repair_on({Kind::file}, {"read", {3, 0, 100000}}, 4096), Repair::Kind::none);
  EXPECT_EQ(repair_on({}, {"close"}, -EINTR), Repair::Kind::none);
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
