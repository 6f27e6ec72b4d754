#include "os/proc/namespaces.h"

#include <sched.h>
#include <sys/stat.h>

#include <system_error>
#include <thread>

namespace hotstack {

void in_namespace_of(const ProcDir& process, pid_t tid, const std::string& kind,
                     const std::function<void()>& act) {
  const std::string path = task_path(tid, "ns/" + kind);
  // A kernel without such namespaces has neither file.
  struct stat own {};
  struct stat other {};
  stat(("/proc/self/ns/" + kind).c_str(), &own);
  if (fstatat(process.fd(), path.c_str(), &other, 0) != 0 && errno != ENOENT) return;
  if (own.st_ino == other.st_ino) return act();
  const auto theirs = process.open_file(path);
  try {
    // A thread of its own need not find a way back.
    std::thread([&] {
      if (theirs && setns(theirs->get(), 0) == 0) act();
    }).join();
  } catch (const std::system_error&) {
    return;
  }
}

}  // namespace hotstack
