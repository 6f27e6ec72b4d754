#include "capture/safety/method.h"

#include <gtest/gtest.h>

#include <random>

namespace hotstack {
namespace {

using enum Method;
constexpr PerfAccess kAll = PerfAccess::all;
constexpr PerfAccess kUser = PerfAccess::user_code;

struct Row {
  const char* name;
  Situation situation;
  Method method;
};

TEST(ChooseMethod, FollowsTheTable) {
  const std::vector<Row> rows = {
      {"asleep", {.policy = StopPolicy::always, .position = Position::asleep}, proc},
      {"forced", {.policy = StopPolicy::always, .sensitivity = Sensitivity::deadlines}, stop},
      {"forbidden", {.policy = StopPolicy::never, .provable = true, .perf = kAll}, timer},
      {"traced by another", {.attachable = false}, count_only},

      {"yet to be proven", {.provable = true, .perf = kAll}, preempt},
      {"in user code", {.provable = true, .position = Position::user_code, .perf = kAll}, stop},
      {"in a call",
       {.provable = true, .position = Position::other_call, .perf = kAll},
       context_switch},
      {"in the kernel for good", {.provable = true, .perf = kAll, .mostly_in_kernel = true}, timer},
      {"a sanitizer",
       {.provable = true,
        .position = Position::user_code,
        .perf = kAll,
        .sensitivity = Sensitivity::own_ptrace},
       context_switch},

      {"no perf: in user code", {.provable = true, .position = Position::user_code}, stop},
      {"no perf: in futex", {.provable = true, .position = Position::harmless_call}, stop},
      {"no perf: in a write", {.provable = true, .position = Position::other_call}, kernel_stack},
      {"no perf: on a blocking socket",
       {.provable = true, .position = Position::socket_call},
       kernel_stack},
      {"no perf: an event loop's socket",
       {.provable = true, .position = Position::socket_call, .has_blocking_socket = false},
       stop},
      {"no perf: beside epoll_wait",
       {.provable = true, .ignored_signals = IgnoredSignals::unknown},
       listen},

      {"no proof", {.perf = kUser, .signs = Signs::never_sleeps}, timer},
      {"no proof: a deep stack",
       {.perf = kUser, .timer_falls_short = true, .signs = Signs::never_sleeps},
       stop},
      {"no proof: a deep writer",
       {.perf = kUser, .timer_falls_short = true, .signs = Signs::cuttable_calls},
       timer},

      {"neither: at first", {}, wait},
      {"neither: a server", {.signs = Signs::harmless_calls}, stop},
      {"neither: a writer", {.signs = Signs::cuttable_calls}, count_only},
      {"neither: a real-time loop",
       {.sensitivity = Sensitivity::deadlines, .signs = Signs::harmless_calls},
       count_only},
      {"neither: a real-time spin",
       {.sensitivity = Sensitivity::deadlines, .signs = Signs::never_sleeps},
       stop},
      {"neither: a launcher",
       {.ignored_signals = IgnoredSignals::unknown,
        .signs = Signs::never_sleeps,
        .may_gain_privileges = true},
       wait},
      {"neither: ignored signals",
       {.ignored_signals = IgnoredSignals::some_came, .signs = Signs::never_sleeps},
       count_only},
  };
  for (const Row& row : rows) EXPECT_EQ(choose_method(row.situation), row.method) << row.name;
}

TEST(ChooseMethod, NeverAttachesAgainstWhatIsKnownNorUsesWhatIsLacking) {
  std::mt19937 random(1);
  const auto any = [&]<class T>(T last) {
    return static_cast<T>(random() % (static_cast<unsigned>(last) + 1));
  };
  for (int round = 0; round < 100000; ++round) {
    const Situation s{any(StopPolicy::never),
                      any(true),
                      any(true),
                      any(Position::other_call),
                      any(kAll),
                      any(true),
                      any(true),
                      any(Sensitivity::own_ptrace),
                      any(IgnoredSignals::some_came),
                      any(Signs::never_sleeps),
                      any(true)};
    const Method method = choose_method(s);
    ASSERT_TRUE(method != timer || s.perf != PerfAccess::none) << round;
    ASSERT_TRUE(method != context_switch || s.perf == kAll) << round;
    if (method != stop && method != listen) continue;
    ASSERT_TRUE(s.attachable && s.policy != StopPolicy::never) << round;
    ASSERT_NE(s.ignored_signals, IgnoredSignals::some_came) << round;
    ASSERT_TRUE(!s.sensitive() || s.signs == Signs::never_sleeps) << round;
    if (method == listen) continue;
    ASSERT_TRUE(s.provable ? s.position != Position::unknown && s.position != Position::other_call
                           : s.signs == Signs::harmless_calls || s.signs == Signs::never_sleeps)
        << round;
  }
}

}  // namespace
}  // namespace hotstack
