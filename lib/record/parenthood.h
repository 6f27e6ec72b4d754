#pragma once

#include <csignal>

#include "capture/thread_files.h"
#include "record/sampling.h"

namespace hotstack {

// The kernel discards a SIGCHLD that nobody handles, unless the parent thread is traced. Then it
// wakes another thread with it, whose call fails with EINTR. Language runtimes repeat such calls.
inline bool minds_sigchld(const ProcStat& stat, const ProcessSampling& process) {
  return stat.threads > 1 && (stat.handled_signals >> (SIGCHLD - 1) & 1) == 0 &&
         !process.all.options.dump && process.runtimes.empty();
}

// Whether a thread counts as having children. One that has had some is likely to have more.
class Parenthood {
 public:
  bool remembered(Instant now) const { return now < until_; }

  bool check(ThreadFiles& files, Instant now) {
    if (!remembered(now) && files.has_children()) until_ = now + std::chrono::seconds(5);
    return remembered(now);
  }

 private:
  Instant until_{};
};

}  // namespace hotstack
