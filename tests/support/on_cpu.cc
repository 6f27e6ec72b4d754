#include "support/on_cpu.h"

#include <algorithm>
#include <ctime>

namespace hotstack::test {

Nanos CpuShare::used() const {
  clockid_t clock = 0;
  const auto time = clock_getcpuclockid(pid_, &clock) == 0 ? read_clock(clock) : std::nullopt;
  if (!time) throw Error("process " + std::to_string(pid_) + " is gone");
  return *time;
}

double CpuShare::so_far() const {
  const std::chrono::duration<double> cpu = used() - used_before_;
  return std::min(1.0, cpu / (Clock::now() - began_));
}

void sample_on_cpu(const Child& process, int ticks,
                   const std::function<void(const Arguments&)>& sample, double least) {
  double lacking = least * ticks;
  int next = ticks;
  const bool had_enough = eventually([&] {
    const CpuShare meter(process);
    sample({process.id(), "-n", std::to_string(next)});
    const double share = meter.so_far();
    lacking -= share * next;
    next = static_cast<int>(std::clamp(1.2 * lacking / (share + 0.01), ticks / 4.0, ticks * 4.0));
    return lacking <= 0;
  });
  if (!had_enough) throw Error("process " + process.id() + " gets too little of a CPU");
}

Folded folded_on_cpu(const Child& process, int ticks, const Arguments& options, double least) {
  Folded sum("");
  const auto add = [&](const Arguments& part) {
    for (const auto& [stack, samples] : folded_profile(part + options).stacks) {
      sum.stacks[stack] += samples;
    }
  };
  sample_on_cpu(process, ticks, add, least);
  return sum;
}

}  // namespace hotstack::test
