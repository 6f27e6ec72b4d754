#pragma once

#include <memory>
#include <string>

#include "os/proc/process_access.h"

namespace hotstack {

// The path by which users know a program. The kernel gives that of the file, but one file can be
// several programs: redis-server is a link to redis-check-rdb.
class ProgramName {
 public:
  // `file` is what the kernel says now.
  void update(const std::shared_ptr<ProcessAccess>& process, pid_t tid, const std::string& file);

  const std::string& file() const { return file_; }
  // A link to the file, beside it, that has the name of the process; or else the file's own.
  const std::string& path() const { return path_; }

 private:
  std::string file_;
  std::string process_name_;
  std::string path_;
  std::shared_ptr<Hazard> hazard_;
};

}  // namespace hotstack
