#include "capture/owed_signal.h"

#include <unistd.h>

#include <array>

namespace hotstack {

Result<OwedSignal> OwedSignal::to_process(pid_t pid, int signal) {
  return arm({F_OWNER_PID, pid}, signal);
}

Result<OwedSignal> OwedSignal::to_thread(pid_t tid, int signal) {
  return arm({F_OWNER_TID, tid}, signal);
}

// The end of a pipe that is closed first makes the other ready, which signals the owner of that.
Result<OwedSignal> OwedSignal::arm(f_owner_ex owner, int signal) {
  std::array<int, 2> ends{};
  if (pipe2(ends.data(), O_CLOEXEC) != 0) return Errno{};
  OwedSignal owed;
  owed.read_ = Fd(ends[0]);
  owed.write_ = Fd(ends[1]);
  for (const int end : ends) {
    if (fcntl(end, F_SETOWN_EX, &owner) != 0 || fcntl(end, F_SETSIG, signal) != 0 ||
        fcntl(end, F_SETFL, O_ASYNC) != 0) {
      return Errno{};
    }
  }
  return owed;
}

}  // namespace hotstack
