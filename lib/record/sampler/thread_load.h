#pragma once

#include <optional>

#include "capture/proc/thread_files.h"
#include "record/protocol/messages.h"

namespace hotstack {

// How much CPU one thread uses, and where.
class ThreadLoad {
 public:
  void note(const Schedstat& schedstat, Instant now);
  void note(const ProcStat& stat);

  Nanos cpu_time() const { return latest_.cpu; }
  // The thread is often enough on a CPU that a check from another CPU would be out of date at once.
  bool busy() const { return share_ >= 0.05; }
  bool mostly_in_kernel() const { return mostly_in_kernel_; }
  // Puts in `sample` what the thread has used since the sample before.
  void account(message::Sample& sample, const ThreadFiles& files, Instant now);

 private:
  struct Counters {
    Nanos cpu{};
    Nanos user{};
    Nanos system{};
    uint64_t page_faults = 0;
  };

  Counters latest_;
  std::optional<Counters> accounted_;
  Counters judged_;  // when `mostly_in_kernel_` was
  std::optional<ProcIo> io_;
  Instant next_io_{};
  std::optional<Instant> noted_;
  double share_ = 0;  // of one CPU, of late
  bool mostly_in_kernel_ = false;
};

}  // namespace hotstack
