#pragma once

#include <sys/types.h>

#include <csignal>
#include <map>
#include <vector>

#include "os/clock.h"
#include "os/fd.h"

namespace hotstack {

// Takes the signals that are sent to hotstack, and passes them on to its command.
//
// A signal for a whole process group or cgroup has reached the command already, and a second one
// means "quit at once" to many programs. Nothing in a signal tells how it was aimed, so a child
// that does nothing stands witness: what has reached that too is not passed on.
class SignalRelay {
 public:
  struct Arrival {
    int signal = 0;
    pid_t sender = 0;
  };

  // Blocks the signals, which a command does not inherit.
  explicit SignalRelay(bool for_command);
  SignalRelay(const SignalRelay&) = delete;
  ~SignalRelay();

  int fd() const { return fd_.get(); }
  pid_t witness() const { return witness_; }
  // Those that have come. All but SIGUSR1 are then owed to the command.
  std::vector<Arrival> receive();
  bool owes() const { return !owed_.empty(); }
  // Passes on those that are due, but for `withheld`.
  void pass_on(pid_t command, int withheld);

 private:
  void post_witness();
  bool was_witnessed(int signal);

  const bool for_command_;
  Fd fd_;
  pid_t witness_ = 0;
  uint64_t witnessed_ = 0;  // by those before it, as a mask
  std::map<int, Instant> owed_;
};

}  // namespace hotstack
