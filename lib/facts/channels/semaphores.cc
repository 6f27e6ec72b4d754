#include "facts/channels/semaphores.h"

#include <sys/sem.h>
#include <unistd.h>

#include <cerrno>

#include "os/proc/namespaces.h"

namespace hotstack {

std::optional<Peer> holder_of(const AwaitedSemaphore& semaphore, const ProcDir& process,
                              pid_t tid) {
  pid_t pid = 0;
  in_namespace_of(process, tid, "ipc", [&] {
    // Setting its first value counts as its latest use too, but leaves no time.
    semid_ds set{};
    if (semctl(semaphore.set, 0, IPC_STAT, &set) == 0 && set.sem_otime != 0)
      pid = semctl(semaphore.set, semaphore.number, GETPID);
  });
  if (pid <= 0) return std::nullopt;
  const auto dir = ProcDir::open(pid);
  const auto status = dir ? dir->status() : dir.error();
  // /proc may hide another user's processes.
  if (status ? status->process_ended() : getpgid(pid) < 0 && errno == ESRCH) return Peer{pid};
  return status && semaphore.undone_at_exit ? std::optional(Peer{pid, status->name}) : std::nullopt;
}

}  // namespace hotstack
