#pragma once

#include <sys/types.h>

#include <string>
#include <vector>

#include "os/fd.h"
#include "os/proc_text.h"

namespace hotstack {

// An open folder of /proc. It stays bound to the process that it was opened for: when that one is
// gone reads fail, even if another process has taken its id.
class ProcDir {
 public:
  static Result<ProcDir> open(pid_t id);
  // For a process that is not there to be asked: every read fails.
  static ProcDir none() { return ProcDir(Fd()); }
  // The folder `path` below this one, such as "task" or "task/12".
  Result<ProcDir> below(const std::string& path) const;

  Result<Fd> open_file(const std::string& path, int flags = O_RDONLY) const;
  Result<std::string> read(const std::string& path) const;
  Result<std::string> read_link(const std::string& path) const;
  Result<ProcStatus> status() const;
  // The entries of the folder `path` that are numbers, in rising order.
  Result<std::vector<pid_t>> list_ids(const std::string& path) const;
  // How many threads the process has, much more cheaply than listing them.
  Result<size_t> thread_count() const;
  int fd() const { return fd_.get(); }

 private:
  explicit ProcDir(Fd fd) : fd_(std::move(fd)) {}

  Fd fd_;
};

// Every process that we can see.
std::vector<pid_t> list_processes();

// Reads a one-line file of /proc afresh, in one system call.
Result<std::string> reread_line(const Fd& file);

}  // namespace hotstack
