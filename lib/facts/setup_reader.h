#pragma once

#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "os/proc/process_access.h"
#include "profile/setup.h"

namespace hotstack {

struct SeenSetup {
  Setup setup;  // without `modules`, which only a profile can number
  std::vector<Module> modules;
};

// What others have just read of a thread. The empty parts are read anew.
struct FreshReadings {
  std::string status;
  std::string limits;
  std::vector<Mapping> mappings;
};

// Reads the setups of processes, and once only what they share. It belongs to one WatchedThread.
class SetupReader {
 public:
  // Nothing if thread `tid` has exited, or an earlier read is stuck in the process.
  std::optional<SeenSetup> read(ProcessAccess& process, pid_t tid, const std::string& temp_folder,
                                FreshReadings fresh = {});

 private:
  const Setup& host();

  Setup host_;
  Instant host_read_{};
  // One for all processes: they mostly share their filesystems, and each wait would cost as much.
  std::shared_ptr<Hazard> files_ = std::make_shared<Hazard>(std::chrono::milliseconds(200));
};

}  // namespace hotstack
