#include "os/tasks/interrupter.h"

#include <unistd.h>

#include <csignal>

namespace hotstack {
namespace {

void set_mask(int how, int signal) {
  sigset_t signals;
  sigemptyset(&signals);
  sigaddset(&signals, signal);
  pthread_sigmask(how, &signals, nullptr);
}

}  // namespace

Interrupter::Interrupter(Nanos interval) {
  struct sigaction action {};
  action.sa_handler = [](int /*signal*/) {};
  sigaction(SIGRTMIN, &action, nullptr);
  set_mask(SIG_UNBLOCK, SIGRTMIN);

  sigevent event{.sigev_signo = SIGRTMIN, .sigev_notify = SIGEV_THREAD_ID};
  event._sigev_un._tid = gettid();
  armed_ = timer_create(CLOCK_MONOTONIC, &event, &timer_) == 0;
  const itimerspec period{to_timespec(interval), to_timespec(interval)};
  if (armed_) timer_settime(timer_, 0, &period, nullptr);
}

Interrupter::~Interrupter() {
  if (armed_) timer_delete(timer_);
  set_mask(SIG_BLOCK, SIGRTMIN);
}

}  // namespace hotstack
