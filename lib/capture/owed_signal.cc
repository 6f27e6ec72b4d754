#include "capture/owed_signal.h"

#include <unistd.h>

#include <array>

#include "os/keyed_text.h"
#include "os/parse.h"
#include "os/proc/proc_dir.h"
#include "os/proc/proc_text.h"

namespace hotstack {

bool OwedSignal::can_reach(pid_t id) {
  // Only the first user namespace's root will do, and that namespace maps every id.
  const std::string map = read_file("/proc/self/uid_map").value_or("4294967295");
  if (geteuid() == 0 && trim(map).ends_with("4294967295")) return true;
  const std::string status = read_proc_file(id, "status");
  std::string_view ids = line_after(status, "Uid:");
  const auto real = parse_integer<uid_t>(take_word(ids));
  take_word(ids);
  const auto saved = parse_integer<uid_t>(take_word(ids));
  return real == getuid() || real == geteuid() || saved == getuid() || saved == geteuid();
}

Result<OwedSignal> OwedSignal::to_process(pid_t pid, int signal) {
  return arm({F_OWNER_PID, pid}, signal);
}

Result<OwedSignal> OwedSignal::to_thread(pid_t tid, int signal) {
  return arm({F_OWNER_TID, tid}, signal);
}

// The end of a pipe that is closed first makes the other ready, which signals the owner of that.
Result<OwedSignal> OwedSignal::arm(f_owner_ex owner, int signal) {
  if (!can_reach(owner.pid)) return Errno{EPERM};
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
