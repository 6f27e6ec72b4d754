#pragma once

#include <memory>
#include <optional>

#include "capture/perf/perf_stream.h"
#include "record/sampler/thread_clues.h"

namespace hotstack {

// The perf events of one thread that is not to be stopped, or that does not stop. They are opened
// when they are first needed, and until then count as allowed.
class PerfSampling {
 public:
  PerfSampling(ProcessContext& process, pid_t tid, ThreadClues& clues)
      : process_(process), tid_(tid), clues_(clues) {}

  PerfAccess access(Instant now) const;
  // Why there is no access.
  Errno failure() const { return failure_; }

  // For Method::timer: the newest sample, which is at most one period of the thread's CPU time old.
  // Nothing while the first has yet to come, or if there is no access.
  std::optional<message::Sample> sample_by_timer(Nanos cpu_time);
  // A stop would give better stacks: deeper ones, with a language's frames, or in system calls.
  bool timer_falls_short() const { return gives_poor_stacks_ || misses_kernel_time_; }
  bool gives_poor_stacks() const { return gives_poor_stacks_; }
  bool misses_kernel_time() const { return misses_kernel_time_; }
  // Whether the newest sample is cut for the size of the copy, and what limits that.
  bool copies_too_little() const { return timer_ && timer_->cut; }
  bool lacks_locked_memory() const { return largest_stack_ < PerfStream::kLargestStack; }
  void close_timer() { timer_.reset(); }

  // For Method::context_switch. Null until they are opened.
  const std::shared_ptr<const PerfStream>& context_switches() const { return switches_; }
  void open_context_switches();

  void close();

 private:
  struct Timer {
    std::unique_ptr<PerfStream> stream;
    bool hurried = true;  // it runs fast until the first sample
    Nanos counted{};      // by the stream, when its latest period began
    Nanos cpu_time{};     // of the thread, at the newest sample
    std::optional<message::Sample> newest;
    bool cut = false;
  };

  Nanos period() const;
  bool admit(const Result<std::unique_ptr<PerfStream>>& opened);
  bool open_timer(Nanos cpu_time);
  bool enlarge(Nanos cpu_time);
  void take_newest(Nanos cpu_time);
  void slow_down();
  bool last_period_ended_in_kernel(Nanos cpu_time);

  ProcessContext& process_;
  const pid_t tid_;
  ThreadClues& clues_;
  PerfAccess access_ = PerfAccess::all;
  Errno failure_{0};
  Instant retry_{};
  std::optional<Timer> timer_;
  uint32_t stack_size_ = PerfStream::kSmallestStack;
  uint32_t largest_stack_ = PerfStream::kLargestStack;
  int kernel_score_ = 0;  // it rises while samples are often lost to the kernel
  bool misses_kernel_time_ = false;
  bool gives_poor_stacks_ = false;
  std::shared_ptr<const PerfStream> switches_;
};

}  // namespace hotstack
