#pragma once

#include <sys/types.h>

#include <atomic>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "os/proc/proc_dir.h"
#include "os/tasks/watched_thread.h"

namespace hotstack {

// One range of another process's memory, and where its bytes go.
struct Transfer {
  AddressRange range;
  char* buffer = nullptr;
  size_t copied = 0;     // from the start of the range, up to the first page that could not be read
  bool of_file = false;  // its pages are a file's, which no read makes the kernel copy
};

// The reads of one process that can block. Each is guarded (see WatchedThread), and answers
// EWOULDBLOCK at once while an earlier one is stuck on the same thing. Any thread may use it.
// Calls take the id of a live thread, since a main thread that has exited shows no memory.
// A core file takes the place of a process by overriding them.
class ProcessAccess : public std::enable_shared_from_this<ProcessAccess> {
 public:
  ProcessAccess(pid_t pid, ProcDir dir) : pid_(pid), dir_(std::move(dir)) {}
  virtual ~ProcessAccess() = default;

  pid_t pid() const { return pid_; }
  const ProcDir& dir() const { return dir_; }

  // Reads `stat`, `syscall`, `stack` or `wchan`, which wait for an exec to finish.
  Result<std::string> read_thread_file(const Fd& file);
  // The path of the program, without " (deleted)".
  virtual Result<std::string> read_executable(pid_t tid);
  virtual Result<std::vector<Mapping>> read_maps(pid_t tid);
  // The code is 0 if the process let us read, even if no byte was there.
  // The buffers must be local to the calling thread: a stuck read fills them whenever it ends.
  virtual Errno read_memory(pid_t tid, std::span<Transfer> transfers);
  // The bytes at the start of `range`; none if they cannot be read.
  std::string read_bytes(pid_t tid, AddressRange range) { return read_one(tid, {range}); }
  // The same for the start of a mapped file.
  std::string read_header(pid_t tid, Address start, size_t size) {
    return read_one(tid, {.range = {start, start + size}, .of_file = true});
  }

  // These two are not guarded, and may block on a filesystem.
  virtual Result<Fd> open_root(pid_t tid) const;
  // The file through the mapping itself, which takes CAP_CHECKPOINT_RESTORE.
  virtual Result<Fd> open_mapped(pid_t tid, const Mapping& mapping) const;

  // The process has been forked, or has forked. Reads then take a slower way, which does not give
  // it its own copy of each page that it shares.
  void set_may_share_pages(bool may) { may_share_pages_ = may; }
  // A read is taking long. For a while, pages that are not in memory count as unreadable.
  void avoid_paging();
  // Whether a read had to be given up at some time.
  bool stalled() const {
    return paging_.tripped() || memory_lock_.tripped() || exec_lock_.tripped();
  }
  // When this has risen, memory may be readable that was not.
  int stalls_passed() const {
    return paging_.late_returns() + memory_lock_.late_returns() + exec_lock_.late_returns();
  }

 private:
  static constexpr Nanos kPatience = std::chrono::milliseconds(200);

  std::string read_one(pid_t tid, Transfer transfer);
  enum class Absent { fetch, leave_out };
  Errno read_by_pages(pid_t tid, std::span<Transfer> transfers, Absent absent) const;

  const pid_t pid_;
  const ProcDir dir_;
  Hazard paging_{kPatience};
  Hazard memory_lock_{kPatience};
  Hazard exec_lock_{kPatience};
  std::atomic<bool> may_share_pages_ = false;
  std::atomic<Instant> avoid_paging_until_{};
};

}  // namespace hotstack
