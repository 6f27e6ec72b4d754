#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "capture/stop_policy.h"
#include "os/clock.h"
#include "probe/request.h"
#include "walk/walk_options.h"

namespace hotstack {

struct RecordOptions : WalkOptions {
  bool dump = false;   // one tick, whatever the next three say
  double rate = 99;    // ticks a second
  Nanos duration{};    // 0: no limit
  uint64_t ticks = 0;  // 0: no limit
  StopPolicy stops = StopPolicy::where_safe;
  // Stops that may be under way at once. Each takes two threads of the worker.
  size_t most_stops = SIZE_MAX;
  // The processes that the front may start while it records, which a cgroup's pids.max counts.
  size_t helpers_of_front = 0;
  bool children = false;
  bool follow = true;  // waits, to the processes that they are for

  std::vector<std::string> command;  // to start, and to sample with its children until it ends
  bool command_writes_to_stderr = false;

  // For a watch of days: the recording costs next to nothing, and no signal to the worker ends it.
  bool unattended = false;
  // These need a standing attachment.
  bool catch_crashes = false;
  bool catch_term = false;

  ProbeOptions probes;

  Nanos period() const { return Nanos(dump ? 0 : static_cast<int64_t>(1e9 / rate)); }
};

}  // namespace hotstack
