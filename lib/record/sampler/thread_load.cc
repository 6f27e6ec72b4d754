#include "record/sampler/thread_load.h"

#include <algorithm>

namespace hotstack {

void ThreadLoad::note(const Schedstat& schedstat, Instant now) {
  constexpr Nanos kMemory = std::chrono::milliseconds(100);
  const Nanos cpu_time = schedstat.cpu_time;
  if (noted_) {
    const auto used = static_cast<double>(std::max(cpu_time - latest_.cpu, Nanos{}).count());
    const auto passed = static_cast<double>((now - *noted_).count());
    share_ = (share_ * kMemory.count() + used) / (kMemory.count() + passed);
  }
  latest_.cpu = cpu_time;
  noted_ = now;
}

void ThreadLoad::note(const ProcStat& stat) {
  latest_ = {latest_.cpu, stat.user_time, stat.system_time, stat.page_faults};
  // The kernel counts these in steps of 10 ms, so a share needs some time to mean anything.
  const Nanos system = latest_.system - judged_.system;
  const Nanos total = system + latest_.user - judged_.user;
  if (total < std::chrono::milliseconds(200) && total >= Nanos{}) return;
  mostly_in_kernel_ = total > Nanos{} && system * 10 >= total * 9;
  judged_ = latest_;
}

void ThreadLoad::account(message::Sample& sample, const ThreadFiles& files, Instant now) {
  // The counters fall when a thread that execs takes over the main thread's id.
  const Counters before = accounted_.value_or(latest_);
  sample.cpu_time = std::max(latest_.cpu - before.cpu, Nanos{});
  sample.system_time = std::max(latest_.system - before.system, Nanos{});
  sample.page_faults = latest_.page_faults - std::min(before.page_faults, latest_.page_faults);
  accounted_ = latest_;

  if (sample.cpu_time == Nanos{} || now < next_io_) return;
  next_io_ = now + std::chrono::milliseconds(100);
  const auto io = files.io();
  if (!io) return;
  const ProcIo earlier = std::exchange(io_, *io).value_or(*io);
  const auto rise = [](uint64_t from, uint64_t to) { return to - std::min(from, to); };
  sample.io_calls =
      rise(earlier.read.calls + earlier.written.calls, io->read.calls + io->written.calls);
  sample.bytes_read = rise(earlier.read.bytes, io->read.bytes);
  sample.bytes_written = rise(earlier.written.bytes, io->written.bytes);
}

}  // namespace hotstack
