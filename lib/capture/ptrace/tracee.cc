#include "capture/ptrace/tracee.h"

#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <cstdint>

#include "arch/kernel_interface.h"
#include "os/seccomp.h"
#include "os/tasks/interrupter.h"

namespace hotstack {
namespace {

constexpr Nanos kDeadlineCheck = std::chrono::milliseconds(10);
constexpr Nanos kListeningCheck = std::chrono::milliseconds(4);

}  // namespace

Errno Tracee::seize(pid_t tid) {
  if (filtered_calls().ptrace) return Errno{EPERM};
  // An exec that ends other threads can wipe a request out, so it must cause a stop of its own.
  if (ptrace(PTRACE_SEIZE, tid, nullptr, PTRACE_O_TRACEEXEC | PTRACE_O_TRACESYSGOOD) != 0) {
    return Errno{};
  }
  tid_ = tid;
  return Errno{0};
}

Errno Tracee::interrupt(pid_t tid) {
  if (const Errno error = seize(tid); error.code != 0) return error;
  if (!precautions_.still_safe()) return Errno{EINTR};
  // This fails only if the thread has died or changed its id in an exec.
  return Errno{ptrace(PTRACE_INTERRUPT, tid, nullptr, nullptr) == 0 ? 0 : ESRCH};
}

Tracee::Event Tracee::await_event() {
  // WNOWAIT leaves a signal with the thread, where it is delivered even if we are killed now.
  // P_ALL, because a thread that execs takes the id of its process.
  siginfo_t event{};
  if (waitid(P_ALL, 0, &event, WEXITED | WSTOPPED | WNOWAIT | __WALL | __WNOTHREAD) != 0) {
    return errno == EINTR ? Event::none : Event::gone;
  }
  if (event.si_code != CLD_TRAPPED) return Event::gone;
  tid_ = event.si_pid;
  const int signal = event.si_status & 0xff;
  const int kind = event.si_status >> 8;
  if (kind == PTRACE_EVENT_STOP) {
    group_stop_ = signal != SIGTRAP;
    return group_stop_ ? Event::other : Event::interrupt;
  }
  if (kind == PTRACE_EVENT_EXEC) {
    // The kernel refuses all requests under the new id until this report is taken.
    waitid(P_PID, tid_, &event, WSTOPPED | WNOHANG | __WALL | __WNOTHREAD);
    return Event::other;
  }
  if (signal == kSystemCallTrap) return Event::system_call;
  signal_ = signal;
  return Event::signal;
}

Result<StoppedThread> Tracee::read_registers_and_restart() {
  const auto stopped = read_stopped(tid_);
  if (!stopped) return Errno{ESRCH};
  // After a group stop the call would have failed without us too.
  if (!group_stop_ && precautions_.must_restart(*stopped)) restart_call(tid_, *stopped, signal_);
  return *stopped;
}

Result<StoppedThread> Tracee::await_stop() {
  Event event = Event::none;
  while (event == Event::none) event = await_event();
  if (event == Event::gone) return Errno{ESRCH};
  return read_registers_and_restart();
}

bool Tracee::resume_call(CutCall call, const std::atomic<Instant>& deadline) {
  const Interrupter interrupter(kDeadlineCheck);
  if (!interrupter) return false;
  call.begin_part();
  for (Event event = Event::none;
       event == Event::none || (event == Event::system_call && call.go_on());) {
    event = await_event();
    if (event == Event::none && Clock::now() >= deadline.load())
      ptrace(PTRACE_INTERRUPT, tid_, nullptr, nullptr);
  }
  call.end();
  return call.is_whole() || Clock::now() < deadline.load();
}

Result<bool> Tracee::listen(pid_t tid, uint64_t wanted, Nanos time) {
  const Interrupter interrupter(kListeningCheck);
  if (!interrupter) return Errno{EAGAIN};
  if (const Errno error = seize(tid); error.code != 0) return error;
  for (const Instant until = Clock::now() + time; Clock::now() < until;) {
    const Event event = await_event();
    if (event == Event::none) continue;
    // After a crash, a reporter may want to attach.
    if (event != Event::signal || signal_ == SIGSEGV || signal_ == SIGABRT) return Errno{EINTR};
    if (signal_ < 32 && (wanted >> (signal_ - 1) & 1) != 0) return true;
    ptrace(PTRACE_CONT, tid_, nullptr, uintptr_t(std::exchange(signal_, 0)));
  }
  return false;
}

bool Tracee::release() {
  if (tid_ == 0) return true;
  return ptrace(PTRACE_DETACH, std::exchange(tid_, 0), nullptr, uintptr_t(signal_)) == 0;
}

}  // namespace hotstack
