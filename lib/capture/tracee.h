#pragma once

#include <sys/types.h>
#include <sys/user.h>

#include "os/error.h"

namespace hotstack {

// One attachment to one thread, which belongs to the calling thread. That thread must have no
// other tracee and no child: holding one thread while seizing another deadlocks with exec.
class Tracee {
 public:
  Tracee() = default;
  Tracee(const Tracee&) = delete;
  ~Tracee() { release(); }

  // Attaches and asks for a stop. No signal is sent, so none is left behind if we are killed.
  Errno interrupt(pid_t tid);
  // Waits for the stop, for as long as the thread stays in the kernel. ESRCH if it ends instead.
  Result<user_regs_struct> await_stop();
  // Whether job control had stopped the thread, or was about to. It then stays stopped.
  bool in_group_stop() const { return group_stop_; }
  // Has the kernel make the call again, if the stop made it fail with EINTR.
  void hide_interruption(const user_regs_struct& registers) const;

  // Lets the thread go, with the signal that it was about to get. If this fails the thread is
  // dead or dying, and the caller must exit: that hands it back to its parent, status unread.
  bool release();

 private:
  pid_t tid_ = 0;
  int signal_ = 0;
  bool group_stop_ = false;
};

}  // namespace hotstack
