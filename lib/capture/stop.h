#pragma once

#include <atomic>
#include <optional>

#include "capture/copy_plan.h"
#include "capture/snapshot.h"
#include "capture/thread_files.h"

namespace hotstack {

class Sentry;

// A request for the snapshot of a thread that may be running. A Station fills in the answer and
// then sets `done`. That can take for ever: a thread stops only when it leaves the kernel.
struct Stop {
  ThreadFiles thread;
  CopyPlan plan;
  // Where the thread last ran, or -1 for anywhere. From another CPU, the thread would reach its
  // next system call before the interrupt reached it, and user code would hardly be seen.
  int cpu = -1;
  Instant at{};  // not before
  // Its state, for a kernel on which sleepers must be stopped too.
  ThreadState state = ThreadState::running;
  Sentry* sentry = nullptr;             // if there is one, it alone can stop the thread
  std::optional<uint64_t> preemptions;  // so far, of a thread that is asleep at the request
  // A signal has stopped the thread, and the two registers that /proc shows were not enough.
  bool for_registers = false;
  bool booked = false;         // it was ordered a tick ahead, as the next will be
  bool unless_parent = false;  // it is off, with EINTR, if the thread has a child by then

  std::atomic<bool> interrupted = false;  // from now on, the thread runs no user code
  Result<Snapshot> snapshot = Errno{0};
  std::optional<Schedstat> asleep;  // set if the thread was found asleep, and so left alone
  std::optional<Nanos> held;        // how long the thread was stopped
  Nanos cost{};                     // the time taken from its CPU
  std::atomic<bool> done = false;
};

}  // namespace hotstack
