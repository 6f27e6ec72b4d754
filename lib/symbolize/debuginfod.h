#pragma once

#include <cstdint>
#include <functional>
#include <string>

#include "os/clock.h"

namespace hotstack {

struct Download {
  std::string path;     // in the client's cache; empty if there is no file
  std::string problem;  // empty if the servers just do not have it
};

// Called ten times a second with the bytes received so far.
using DownloadProgress = std::function<void(uint64_t bytes)>;

// Asks the servers in DEBUGINFOD_URLS for a debug file. It runs debuginfod-find, since a static
// program cannot load libdebuginfod, and a process can be ended at the deadline whatever it does.
Download download_debug_file(const std::string& build_id, Instant deadline,
                             const DownloadProgress& progress);

}  // namespace hotstack
