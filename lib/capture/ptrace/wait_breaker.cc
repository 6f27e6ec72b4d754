#include "capture/ptrace/wait_breaker.h"

#include <unistd.h>

#include <csetjmp>
#include <csignal>

#include "os/tasks/jump_signal.h"

namespace hotstack {
namespace {

constexpr int kBellSignal = SIGURG;

thread_local sigjmp_buf way_out;
thread_local volatile sig_atomic_t in_call = 0;

void leave_call(int /*signal*/) {
  if (in_call == 0) return;
  in_call = 0;
  siglongjmp(way_out, 1);
}

}  // namespace

void WaitBreaker::bind_to_this_thread() {
  take_jump_signal(kBellSignal, leave_call);
  thread_ = gettid();
}

std::optional<long> WaitBreaker::call(long number, const std::array<long, 5>& arguments) {
  if (sigsetjmp(way_out, 0) != 0) return std::nullopt;
  in_call = 1;
  if (interrupted_) leave_call(kBellSignal);
  const long result =
      syscall(number, arguments[0], arguments[1], arguments[2], arguments[3], arguments[4]);
  in_call = 0;
  return result;
}

void WaitBreaker::interrupt() {
  if (!interrupted_.exchange(true) && thread_ != 0) tgkill(getpid(), thread_, kBellSignal);
}

}  // namespace hotstack
