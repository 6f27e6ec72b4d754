#pragma once

#include <map>
#include <memory>
#include <vector>

#include "capture/perf/perf_stream.h"
#include "facts/calls/call_log.h"
#include "facts/calls/turns.h"

namespace hotstack {

// The failing calls of one process's threads, from the kernel's tracepoint at the end of a call. A
// thread that sleeps between its tries is hardly ever sampled in one.
class FailureTrace {
 public:
  // What the sampler has seen of a thread since the last reading.
  struct Activity {
    uint32_t running = 0;  // samples
    uint32_t asleep = 0;
    bool on_timer = false;  // in a plain sleep
    bool in_kernel = false;
  };

  // Begins and ends traces as `active` calls for, and returns the calls since the last reading.
  // Times count from `start`.
  std::vector<SeenCall> read(const std::map<pid_t, Activity>& active, Instant start);
  bool refused() const { return refused_; }

 private:
  struct Traced {
    Turns::Turn turn;
    std::shared_ptr<PerfStream> stream;
    std::shared_ptr<PerfStream> starts;  // where a result takes the place of an argument
    std::shared_ptr<PerfStream> paths;   // of the first call on a path that has failed twice
    std::map<std::string, int> path_failures;
    Instant until;  // when it is closed, or else may be opened again
    Instant active;
    uint32_t naps = 0;
  };

  static void take_calls(pid_t tid, Traced& traced, Instant start, std::vector<SeenCall>& calls);

  std::map<pid_t, Traced> threads_;
  bool refused_ = false;
};

}  // namespace hotstack
