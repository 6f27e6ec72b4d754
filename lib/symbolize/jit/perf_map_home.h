#pragma once

#include <sys/types.h>

#include <memory>
#include <string>
#include <vector>

#include "os/clock.h"
#include "os/files/root_dir.h"
#include "os/proc/proc_dir.h"

namespace hotstack {

// Where a process would write its perf map: in its own /tmp, under the id that it knows itself by.
// It is learnt while the process lives, as some runtimes write the map as they exit.
class PerfMapHome {
 public:
  struct Opened {
    std::shared_ptr<const Fd> file;  // null if there is none to use
    std::string refusal;             // why the file that is there is not used
  };

  PerfMapHome() = default;
  // `tid` is a live thread. Both calls may wait for the process or its filesystem.
  PerfMapHome(const ProcDir& process, pid_t tid);
  Opened open() const;

  const std::string& path() const { return path_; }
  const std::shared_ptr<const RootDir>& root() const { return root_; }

 private:
  std::shared_ptr<const RootDir> root_;
  std::string path_;
  std::vector<uid_t> owners_ = {0};
  Nanos started_{};  // since 1970
};

}  // namespace hotstack
