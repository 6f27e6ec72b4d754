// What a system call waits for, from its arguments.
#pragma once

#include <fcntl.h>

#include <optional>
#include <string>
#include <vector>

#include "facts/channels/semaphores.h"
#include "facts/seen_wait.h"

namespace hotstack {

// A lock on a file that is asked for, or held.
struct FileLock {
  bool by_flock = false;  // those of flock and of fcntl do not see each other
  bool exclusive = false;
  int64_t first = 0;
  int64_t last = INT64_MAX;

  bool conflicts_with(const FileLock& other) const {
    return by_flock == other.by_flock && (exclusive || other.exclusive) && first <= other.last &&
           other.first <= last;
  }
};

// The locks that a descriptor has, by its `fdinfo`.
std::vector<FileLock> parse_file_locks(std::string_view fdinfo);

struct AwaitedDescriptors {
  std::vector<int> reads;
  std::vector<int> writes;
  bool polls = false;     // any of those would do
  bool by_edges = false;  // some of those are reported only once
  bool timed = false;
  std::optional<FileLock> lock;  // on `reads[0]`
  std::string connects_to;       // with `writes[0]`
  // By the id that the process knows it by; 0 for any.
  std::optional<pid_t> child;
  std::optional<AwaitedSemaphore> semaphore;
};

// Whether `awaited_by` can tell anything of the call.
bool waits_for_others(const KernelCall& call);
AwaitedDescriptors awaited_by(ProcessAccess& process, pid_t tid, const KernelCall& call);

}  // namespace hotstack
