#pragma once

#include <sys/types.h>

#include <memory>
#include <optional>
#include <string>

#include "capture/snapshot.h"
#include "os/fd.h"

namespace hotstack {

// Snapshots of one thread that the kernel takes by itself, whenever the thread has used another
// `period` of CPU time. The thread is never stopped, and may be anywhere in the kernel.
class PerfStream {
 public:
  // The thread pays for the whole size, however little of its stack is in use.
  static constexpr uint32_t kSmallestStack = 8 << 10;
  static constexpr uint32_t kLargestStack = 63 << 10;  // a record's size has 16 bits

  // The first snapshot comes much sooner than `period`.
  static Result<std::unique_ptr<PerfStream>> open(pid_t tid, Nanos period, uint32_t stack_size);
  // A snapshot at every `every`th page fault instead.
  static Result<std::unique_ptr<PerfStream>> open_on_faults(pid_t tid, uint64_t every);
  PerfStream(const PerfStream&) = delete;
  ~PerfStream();

  // The newest snapshot since the last call.
  std::optional<Snapshot> take();
  // Without CAP_PERFMON, as a rule, there are no snapshots while the thread is in the kernel.
  bool sees_kernel() const { return sees_kernel_; }
  uint32_t stack_size() const { return stack_size_; }

 private:
  PerfStream() = default;
  static Result<std::unique_ptr<PerfStream>> open_counter(pid_t tid, uint64_t counter,
                                                          uint64_t period, uint32_t stack_size);
  std::string copy_out(uint64_t position, size_t size) const;

  Fd event_;
  char* ring_ = nullptr;  // a page of control fields, and then the records
  size_t records_size_ = 0;
  uint32_t stack_size_ = 0;
  bool sees_kernel_ = false;
  std::optional<Nanos> later_period_;
};

// Why `open` failed, and what to do about it.
std::string explain_perf_failure(Errno error);

}  // namespace hotstack
