#pragma once

#include <string>
#include <vector>

#include "os/clock.h"

namespace hotstack {

struct WalkOptions {
  size_t max_depth = 4096;
  std::vector<std::string> debug_directories;
  bool locals = false;  // the values of each frame's variables are wanted
  bool debuginfod = false;
  Nanos debuginfod_timeout = std::chrono::seconds(60);  // for all downloads; 0: no limit
};

}  // namespace hotstack
