// The four combinations of kernel stacks and perf events that hotstack meets; see confined.c.
#pragma once

#include <gmock/gmock.h>

#include <string>
#include <vector>

#include "support/require.h"
#include "support/watching.h"

namespace hotstack::test {

inline const std::vector<std::string> kAllRights = {"all", "proof", "perf", "neither"};

inline Arguments hotstack_with(const std::string& rights) {
  return {target_path("confined"), rights, kHotstack};
}

inline bool has_perf_events(const std::string& rights) {
  return rights == "all" || rights == "perf";
}

struct Sampled {
  Folded running;
  std::string warnings;
};

inline Sampled sample_with(const std::string& rights, const Arguments& arguments) {
  const Outcome outcome =
      run(hotstack_with(rights) + Arguments{"--cpu", "-f", "folded"} + arguments);
  return {Folded(outcome.out), outcome.err};
}

// For -d. In an emulated machine it must leave hotstack the time to start.
inline std::string short_time(double seconds) {
  return std::to_string(is_emulated() ? seconds + 1 : seconds);
}

// For a target of tally.h: samples it until it has made some more tries, and returns its faults.
inline long faults_under(const Arguments& command, Child& target, long tries = 2) {
  const long goal = ask_counts(target)[0] + tries;
  EXPECT_TRUE(eventually([&] {
    const Outcome outcome = run(command);
    EXPECT_THAT(outcome.out, testing::HasSubstr("pid " + target.id())) << outcome.err;
    return ask_counts(target)[0] >= goal;
  }));
  return ask_counts(target)[1];
}

class WithRights : public testing::TestWithParam<std::string> {
 protected:
  void SetUp() override {
    REQUIRE_ROOT();
    REQUIRE(
        std::stoi(*read_file("/proc/sys/kernel/perf_event_paranoid")) <= 2 || GetParam() != "perf",
        "needs kernel.perf_event_paranoid of 2 or less");
  }

  static Arguments hotstack() { return hotstack_with(GetParam()); }
};

#define INSTANTIATE_FOR_ALL_RIGHTS(suite)                                \
  INSTANTIATE_TEST_SUITE_P(Rights, suite, testing::ValuesIn(kAllRights), \
                           [](const auto& test) { return test.param; })

}  // namespace hotstack::test
