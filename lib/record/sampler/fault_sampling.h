#pragma once

#include <memory>

#include "capture/perf/perf_stream.h"
#include "record/sampler/context.h"

namespace hotstack {

// The stacks under which one thread takes page faults, while its process's memory is rising. A
// tick's stack does not tell: a fault takes microseconds, and the thread has long moved on.
class FaultSampling {
 public:
  FaultSampling(ProcessContext& process, pid_t tid) : process_(process), tid_(tid) {}
  FaultSampling(const FaultSampling&) = delete;
  ~FaultSampling() { close(); }

  // With each sample of the thread.
  void follow(const message::Sample& sample);
  void close();

 private:
  void open(double stacks_a_second, Instant now);
  void watch_ahead(Address fault, Instant now);
  void report_keeper(const message::Sample& sample, Instant now);

  ProcessContext& process_;
  const pid_t tid_;
  std::unique_ptr<PerfStream> stream_;
  bool refused_ = false;
  // Since `since_`, which gives the rate.
  Instant since_;
  uint64_t faults_ = 0;
  uint32_t stacks_ = 0;
  uint32_t untold_faults_ = 0;

  // Whoever first touches a page of a growing heap often frees it again. The function that keeps it
  // is the last to write to it, so a word ahead of the faults is watched until its writes are over.
  std::unique_ptr<PerfStream> word_;
  std::optional<Snapshot> last_write_;
  Instant word_settles_{};
  Address last_fault_;
};

}  // namespace hotstack
