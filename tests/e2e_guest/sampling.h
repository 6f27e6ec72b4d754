#pragma once

#include <string>

#include "os/proc/proc_dir.h"
#include "support/child.h"

namespace hotstack::test {

inline std::string proc_text(pid_t pid, const std::string& name) {
  return read_file("/proc/" + std::to_string(pid) + "/" + name).value_or("");
}

inline std::vector<pid_t> children_of(pid_t pid) {
  return parse_ids(proc_text(pid, task_path(pid, "children")));
}

// How often the threads of a process have been given a CPU.
inline uint64_t turns_of(pid_t pid) {
  uint64_t turns = 0;
  const auto dir = ProcDir::open(pid);
  for (const int tid : dir ? dir->list_ids("task").value_or({}) : std::vector<int>{}) {
    turns += parse_schedstat(proc_text(pid, task_path(tid, "schedstat")))
                 .value_or(Schedstat{})
                 .timeslices;
  }
  return turns;
}

// Waits until hotstack's worker has opened a target's C library, and has gone on for a few ticks.
inline pid_t await_sampling(pid_t front) {
  pid_t worker = 0;
  const bool began = eventually([&] {
    for (const pid_t child : children_of(front)) {
      const auto dir = ProcDir::open(child);
      if (!dir || proc_text(child, "comm") != "hotstack-worker\n") continue;
      for (const int fd : dir->list_ids("fd").value_or({})) {
        const std::string path = dir->read_link("fd/" + std::to_string(fd)).value_or("");
        if (path.find("/libc.so") != std::string::npos) worker = child;
      }
    }
    return worker != 0;
  });
  const uint64_t enough = turns_of(worker) + 40;
  if (!began || !eventually([&] { return turns_of(worker) >= enough; }))
    throw Error("hotstack does not begin to sample");
  return worker;
}

}  // namespace hotstack::test
