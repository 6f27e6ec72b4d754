#include "runtimes/hotspot/waits/safepoints.h"

namespace hotstack::hotspot {

bool Safepoints::is_held_up_by(pid_t tid) {
  constexpr int32_t kSynchronizing = 1;
  constexpr int32_t kThreadInJava = 8;
  constexpr Nanos kLongSafepoint = std::chrono::milliseconds(200);
  if (state_ == Address{} || counter_ == Address{}) return false;
  const TargetMemory memory = jvm_.vm.memory();
  if (memory.read<int32_t>(state_) != kSynchronizing) return false;
  if (const auto number = memory.read<uint32_t>(counter_); number != pending_ || !number) {
    pending_ = number;
    pending_since_ = Clock::now();
    return false;
  }
  const auto thread = jvm_.threads.find(tid);
  return thread && Clock::now() - pending_since_ >= kLongSafepoint &&
         memory.read<int32_t>(*thread + jvm_.vm.layout.thread.state) == kThreadInJava;
}

}  // namespace hotstack::hotspot
