#pragma once

#include <sys/types.h>

#include <memory>
#include <string>
#include <vector>

#include "os/proc/process_access.h"

namespace hotstack {

// One thread's files in /proc. An open file is quicker to read again, and stays bound to its
// thread when the id is reused. Copies share the open files, and may go to other threads.
// A file that this kernel does not offer is ENOTSUP.
class ThreadFiles {
 public:
  ThreadFiles(std::shared_ptr<ProcessAccess> process, pid_t tid);

  pid_t tid() const { return tid_; }
  ProcessAccess& process() const { return *process_; }

  // Keeps more files open, for a thread that is read at every tick; or closes them.
  void keep_open();
  void keep_stack_open();
  void let_rest();

  // A kernel without that file still counts the same things elsewhere, at a higher cost.
  Result<Schedstat> schedstat() const;
  Result<ProcStat> stat() const;
  Result<ProcSyscall> syscall() const;
  // It never blocks.
  Result<ProcStatus> status() const { return process_->dir().thread_status(tid_); }
  // Its kernel stack, innermost first. The stack of a thread that is on a CPU is stale.
  Result<std::vector<std::string>> kernel_stack() const;
  Result<ProcIo> io() const;
  // The ids of its children, as text.
  std::string children() const { return read("children").value_or(""); }
  Result<std::string> read(const char* name) const { return read(nullptr, name); }

 private:
  using SharedFd = std::shared_ptr<const Fd>;

  Result<Schedstat> schedstat_from_status() const;
  SharedFd open_to_keep(const char* name) const;
  Result<SharedFd> open(const SharedFd& kept, const char* name) const;
  Result<std::string> read(const SharedFd& kept, const char* name) const;

  std::shared_ptr<ProcessAccess> process_;
  pid_t tid_;
  SharedFd schedstat_;
  SharedFd stat_;
  SharedFd syscall_;
  SharedFd stack_;
};

}  // namespace hotstack
