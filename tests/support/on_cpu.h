// Measurements that mean something only if the target runs meanwhile. One that waits for a CPU
// stands still, so many samples of it tell no more than one.
#pragma once

#include <functional>
#include <optional>
#include <utility>

#include "os/error.h"
#include "support/hotstack.h"

namespace hotstack::test {

// The share of a CPU that a process has had since this was made.
class CpuShare {
 public:
  explicit CpuShare(const Child& process) : pid_(process.pid()), used_before_(used()) {}

  // From 0 to 1.
  double so_far() const;

 private:
  Nanos used() const;

  pid_t pid_;
  Nanos used_before_;
  Instant began_ = Clock::now();
};

// The result of the first `measure` during which the process was not starved. hotstack waits only
// 0.7 s for a perf event, and one comes after 10 ms on a CPU.
template <class Measure>
auto with_a_cpu(const Child& process, const Measure& measure) {
  constexpr double kLeastShare = 0.05;
  std::optional<decltype(measure())> result;
  const bool had_one = eventually([&] {
    const CpuShare share(process);
    result = measure();
    return share.so_far() >= kLeastShare;
  });
  if (!had_one || !result) throw Error("process " + process.id() + " gets no CPU");
  return std::move(*result);
}

// Has `sample` take that many ticks, and then as many more as the process needs to have been on a
// CPU for the share `least` of that number. `sample` gets the pid and -n, and keeps all it sees.
void sample_on_cpu(const Child& process, int ticks,
                   const std::function<void(const Arguments&)>& sample, double least = 0.5);

// The sum of such profiles.
Folded folded_on_cpu(const Child& process, int ticks, const Arguments& options, double least = 0.5);

}  // namespace hotstack::test
