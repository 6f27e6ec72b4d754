#pragma once

#include <sys/types.h>

#include <csignal>
#include <optional>
#include <vector>

#include "os/fd.h"
#include "record/guest/signal_witness.h"

namespace hotstack {

// Takes the signals that are sent to hotstack, and passes them on to its command. A signal for a
// whole process group or cgroup has reached the command already, and a second one means "quit at
// once" to many programs, so that is not passed on.
class SignalRelay {
 public:
  struct Arrival {
    int signal = 0;
    pid_t sender = 0;
  };

  // Blocks the signals, which a command does not inherit.
  explicit SignalRelay(bool for_command);

  int fd() const { return fd_.get(); }
  // Those that have come. All but SIGUSR1 are then owed to the command.
  std::vector<Arrival> receive();
  bool owes() const { return witness_ && witness_->undecided(); }
  // Passes on those that are due, but for `withheld`.
  void pass_on(pid_t command, int withheld);

 private:
  Fd fd_;
  std::optional<SignalWitness> witness_;  // only with a command
};

}  // namespace hotstack
