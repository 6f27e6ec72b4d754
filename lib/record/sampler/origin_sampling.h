#pragma once

#include <memory>

#include "capture/perf/perf_stream.h"
#include "facts/calls/turns.h"
#include "record/sampler/context.h"

namespace hotstack {

// The stacks under which one thread makes descriptors, threads or mappings, while those pile up in
// its process.
class OriginSampling {
 public:
  OriginSampling(ProcessContext& process, pid_t tid) : process_(process), tid_(tid) {}

  // With each sample of the thread.
  void follow(const message::Sample& sample);
  void close();

 private:
  ProcessContext& process_;
  const pid_t tid_;
  int runs_ = 0;
  Turns::Turn turn_;
  std::unique_ptr<PerfStream> stream_;
  Instant until_{};  // when it is closed, or else may be opened again
};

}  // namespace hotstack
