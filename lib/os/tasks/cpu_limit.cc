#include "os/tasks/cpu_limit.h"

#include <unistd.h>

#include <algorithm>
#include <csetjmp>
#include <csignal>
#include <ctime>
#include <optional>

#include "os/tasks/jump_signal.h"

namespace hotstack {
namespace {

constexpr int kAlarm = SIGVTALRM;

thread_local sigjmp_buf* volatile past_limit = nullptr;

// It rings on the thread that made it, by that thread's CPU time.
class CpuAlarm {
 public:
  CpuAlarm() {
    take_jump_signal(kAlarm, [](int /*signal*/) {
      if (past_limit != nullptr) siglongjmp(*past_limit, 1);
    });

    sigevent event{};
    event.sigev_notify = SIGEV_THREAD_ID;
    event.sigev_signo = kAlarm;
    event._sigev_un._tid = gettid();
    if (timer_t timer{}; timer_create(CLOCK_THREAD_CPUTIME_ID, &event, &timer) == 0) timer_ = timer;
  }
  CpuAlarm(const CpuAlarm&) = delete;
  ~CpuAlarm() {
    if (timer_) timer_delete(*timer_);
  }

  // Zero turns it off. Returns what was left of the time before, if there is a timer.
  std::optional<Nanos> set(Nanos time) {
    const itimerspec next{.it_value = to_timespec(time)};
    itimerspec before{};
    if (!timer_ || timer_settime(*timer_, 0, &next, &before) != 0) return std::nullopt;
    return std::chrono::seconds(before.it_value.tv_sec) + Nanos(before.it_value.tv_nsec);
  }

 private:
  std::optional<timer_t> timer_;
};

}  // namespace

Nanos run_with_cpu_limit(Nanos limit, const std::function<void()>& work) {
  thread_local CpuAlarm alarm;
  sigjmp_buf here;
  if (sigsetjmp(here, 0) != 0) {
    past_limit = nullptr;
    return limit;
  }
  past_limit = &here;
  alarm.set(limit);
  work();
  past_limit = nullptr;
  return limit - std::min(alarm.set({}).value_or(limit), limit);
}

}  // namespace hotstack
