#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "os/clock.h"

namespace hotstack {

struct RecordOptions {
  double rate = 99;    // ticks a second; 0 takes one tick, for a dump
  Nanos duration{};    // 0: no limit
  uint64_t ticks = 0;  // 0: no limit
  size_t max_depth = 4096;
  bool no_stop = false;
  bool children = false;

  std::vector<std::string> debug_directories;
  bool debuginfod = false;
  Nanos debuginfod_timeout = std::chrono::seconds(60);  // for all downloads; 0: no limit

  std::vector<std::string> command;  // to start, and to sample with its children until it ends
  bool command_writes_to_stderr = false;

  // For a watch of days: the recording costs next to nothing, and no signal to the worker ends it.
  bool unattended = false;
  // These need a standing attachment.
  bool catch_crashes = false;
  bool catch_term = false;

  Nanos period() const { return Nanos(rate > 0 ? static_cast<int64_t>(1e9 / rate) : 0); }
};

}  // namespace hotstack
