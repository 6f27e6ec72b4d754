#include "target/user_namespace.h"

#include <sched.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>

namespace hotstack {

void enter_user_namespace_of(std::span<const Target> targets) {
  const auto under_other_id = [](const Target& target) {
    struct stat info {};
    return fstatat(target.dir.fd(), "status", &info, 0) == 0 && info.st_uid != geteuid();
  };
  if (geteuid() == 0 || std::ranges::none_of(targets, under_other_id)) return;
  Fd shared;
  ino_t identity = 0;
  for (const Target& target : targets) {
    const pid_t thread = target.dir.live_thread().value_or(target.pid);
    auto own = target.dir.open_file(task_path(thread, "ns/user"));
    struct stat info {};
    // One that is gone or closed to us is lost either way.
    if (!own || fstat(own->get(), &info) != 0) continue;
    if (shared && info.st_ino != identity) return;
    identity = info.st_ino;
    shared = std::move(*own);
  }
  // The kernel refuses if the namespace is not the user's, or is the one that we are in.
  if (shared) setns(shared.get(), CLONE_NEWUSER);
}

}  // namespace hotstack
