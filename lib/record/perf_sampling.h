#pragma once

#include <memory>
#include <optional>

#include "capture/perf_stream.h"
#include "record/sampling.h"
#include "record/stack_walk.h"

namespace hotstack {

// The stacks of one running thread that is not to be stopped, or that does not stop. A tick gets
// the thread's newest perf sample, which is at most one period of its own CPU time old.
class PerfSampling {
 public:
  PerfSampling(ProcessSampling& process, pid_t tid) : process_(process), tid_(tid) {}

  // Opens the stream unless it is open. The code is 0 if it then is.
  Errno open(Nanos cpu_time);
  void close();
  // Makes room in the stream. Call it at every tick at which the thread has run.
  void drain(Nanos cpu_time);
  // Nothing while the first sample has yet to come.
  std::optional<message::Sample> sample(Nanos cpu_time);

 private:
  Nanos period() const;
  // Opens the stream again, to copy more of the stack. False if it cannot.
  bool enlarge(Nanos cpu_time);

  ProcessSampling& process_;
  const pid_t tid_;
  std::unique_ptr<PerfStream> stream_;
  uint32_t stack_size_ = PerfStream::kSmallestStack;
  uint32_t largest_stack_ = PerfStream::kLargestStack;
  Errno failure_{0};
  Instant retry_{};
  std::unique_ptr<Snapshot> unwalked_;
  std::optional<message::Sample> newest_;
  Nanos newest_at_{};  // in the thread's CPU time
};

}  // namespace hotstack
