#pragma once

#include <atomic>
#include <memory>
#include <optional>
#include <string>

#include "capture/copy_plan.h"
#include "capture/perf/perf_stream.h"
#include "capture/proc/thread_files.h"
#include "capture/safety/method.h"
#include "capture/snapshot.h"

namespace hotstack {

class StandingTracer;

// What a station has made of a Stop.
struct StopAnswer {
  // What it chose, once it had seen where the thread was. `preempt` if the kernel stack was of an
  // unknown shape.
  Method method = Method::count_only;
  // EINTR if another try may do. ENODATA if that needs `context_switches`, or a switch in them.
  Result<Snapshot> snapshot = Errno{EINTR};
  std::optional<Schedstat> asleep;  // set if the thread was found asleep, and so left alone
  std::optional<Nanos> held;        // how long the thread was stopped
  Nanos cost{};                     // the time taken from its CPU
  Nanos attached{};                 // for the stop, and so with the wait for it
  bool met_cuttable_call = false;
  IgnoredSignals ignored_signals = IgnoredSignals::unknown;
};

// A request for the snapshot of a thread that may be running. The thread is stopped only if
// `choose_method` still says so on the spot. A Station fills in the answer and then sets `done`.
// That can take for ever: a thread stops only when it leaves the kernel.
struct Stop {
  ThreadFiles thread;
  CopyPlan plan;
  Situation situation;
  // Where the thread last ran, or -1 for anywhere. From another CPU, the thread would reach its
  // next system call before the interrupt reached it, and user code would hardly be seen.
  int cpu = -1;
  Instant at{};                               // not before
  StandingTracer* standing_tracer = nullptr;  // if there is one, it alone can stop the thread
  std::optional<uint64_t> preemptions;        // so far, of a thread that may sleep meanwhile
  uint64_t least_sleeps = 0;                  // its count of sleeps, once it has been asleep
  // A signal has stopped the thread, and the two registers that /proc shows were not enough.
  bool for_registers = false;
  // If set, there is no stop unless `children_near` still says this.
  std::optional<std::string> children;
  std::shared_ptr<const PerfStream> context_switches;
  Nanos listening{};  // for Method::listen

  std::atomic<bool> interrupted = false;  // from now on, the thread runs no user code
  std::atomic<bool> arrived = false;      // it has stopped, and may since have been let go
  StopAnswer answer;
  std::atomic<bool> done = false;
};

// The children of a thread and of its main thread, as text. A program starts the process that is
// to attach to it from one of those, as LeakSanitizer does at exit.
inline std::string children_near(const ThreadFiles& thread) {
  const ProcessAccess& process = thread.process();
  return thread.children() + process.dir().read(task_path(process.pid(), "children")).value_or("");
}

}  // namespace hotstack
