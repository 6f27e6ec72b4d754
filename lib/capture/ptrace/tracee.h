#pragma once

#include <sys/types.h>

#include <atomic>
#include <functional>
#include <optional>

#include "capture/ptrace/cut_call.h"
#include "os/clock.h"
#include "os/error.h"

namespace hotstack {

// What a stop needs to go unnoticed. They run on whichever thread is the tracer.
struct Precautions {
  // Asked at the last moment. Without a yes, the thread is not interrupted.
  std::function<bool()> still_safe;
  // Whether the call that the stopped thread is leaving is to be made again.
  std::function<bool(const StoppedThread&)> must_restart;
};

// One attachment to one thread, which belongs to the calling thread. That thread must have no
// other tracee and no child: holding one thread while seizing another deadlocks with exec.
class Tracee {
 public:
  explicit Tracee(Precautions precautions) : precautions_(std::move(precautions)) {}
  Tracee(const Tracee&) = delete;
  ~Tracee() { release(); }

  // Attaches and asks for a stop. No signal is sent, so none is left behind if we are killed.
  // EINTR if it was no longer safe.
  Errno interrupt(pid_t tid);
  // Waits for the stop, for as long as the thread stays in the kernel. ESRCH if it ends instead.
  Result<StoppedThread> await_stop();
  // Whether job control had stopped the thread, or was about to. It then stays stopped.
  bool in_group_stop() const { return group_stop_; }
  // The signal that it was about to get, or 0.
  int signal() const { return signal_; }

  // Has the stopped thread make the rest of a call that the stop has cut, and stops it again with
  // the result of the whole. False if `deadline` came first, and the call stays short.
  bool resume_call(CutCall call, const std::atomic<Instant>& deadline);

  // Instead of `interrupt`: stays attached without a stop, and passes signals on. Returns whether
  // one of `wanted` came within `time`. Bit N-1 stands for signal N.
  Result<bool> listen(pid_t tid, uint64_t wanted, Nanos time);

  // Lets the thread go, with the signal that it was about to get. If this fails the thread is not
  // stopped, and the caller must exit: that lets it go unwoken, or hands it back to its parent.
  bool release();

 private:
  enum class Event { none, interrupt, signal, system_call, other, gone };

  Errno seize(pid_t tid);
  // `none` if a signal of our own ends the wait.
  Event await_event();
  Result<StoppedThread> read_registers_and_restart();

  const Precautions precautions_;
  pid_t tid_ = 0;
  int signal_ = 0;
  bool group_stop_ = false;
};

}  // namespace hotstack
