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

// Waits until hotstack's worker has opened a target's C library, and so has taken a sample.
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
  if (!began) throw Error("hotstack does not begin to sample");
  return worker;
}

}  // namespace hotstack::test
