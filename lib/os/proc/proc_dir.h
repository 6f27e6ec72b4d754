#pragma once

#include <sys/types.h>

#include <string>
#include <vector>

#include "os/fd.h"
#include "os/proc/proc_text.h"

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
  Result<ProcStatus> thread_status(pid_t tid) const;
  // A thread through which the process shows: the main thread, unless that has exited.
  std::optional<pid_t> live_thread() const;
  // The process as that thread shows it. A main thread that has exited has no memory, descriptors,
  // environment or network, and in version 1 no cgroups.
  Result<ProcDir> through_live_thread() const;
  // The entries of the folder `path` that are numbers, in rising order.
  Result<std::vector<pid_t>> list_ids(const std::string& path) const;
  // How many threads the process has, much more cheaply than listing them.
  Result<size_t> thread_count() const;
  Result<size_t> open_file_count() const;
  int fd() const { return fd_.get(); }

 private:
  explicit ProcDir(Fd fd) : fd_(std::move(fd)) {}
  Result<ProcStatus> status_at(const std::string& path) const;

  Fd fd_;
};

// The path of a thread's file below its process's folder.
inline std::string task_path(pid_t tid, std::string_view name) {
  return "task/" + std::to_string(tid) + "/" + std::string(name);
}

// A file of any process or thread, by its id; empty if it cannot be read.
std::string read_proc_file(pid_t pid, std::string_view name);

// Such as `TCP`, for the `link` of a socket below `process`.
std::string socket_protocol(const ProcDir& process, const std::string& link);

// Every process that we can see.
std::vector<pid_t> list_processes();

// Reads a short file of /proc afresh, in one system call.
Result<std::string> reread_line(const Fd& file);

}  // namespace hotstack
