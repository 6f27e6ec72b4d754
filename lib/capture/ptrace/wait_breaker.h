#pragma once

#include <sys/types.h>

#include <array>
#include <atomic>
#include <optional>

namespace hotstack {

// Gets one thread out of a system call that has no timeout and no descriptor to poll, such as a
// tracer's waitid. It leaves by a jump from a signal handler, so the call may or may not have been
// made: it must be one that can be made twice.
class WaitBreaker {
 public:
  // From now on, interrupt() acts on the calling thread.
  void bind_to_this_thread();
  // For that thread, before it looks for work.
  void reset() { interrupted_ = false; }
  // The call's result, with errno set; nothing if it was interrupted since `reset`.
  std::optional<long> call(long number, const std::array<long, 5>& arguments);

  // From any thread.
  void interrupt();

 private:
  std::atomic<pid_t> thread_ = 0;
  std::atomic<bool> interrupted_ = false;
};

}  // namespace hotstack
