#pragma once

#include <sys/types.h>

#include <optional>
#include <string>

#include "arch/address.h"

namespace hotstack {

// Keeps a command that we start at its entry point, where its libraries are loaded and none of its
// own code has run, so that breakpoints are there for its first call. No code is written. If we
// die, the command goes on. It belongs to the thread that has forked the command.
class EntryHold {
 public:
  // Before the child execs `program`. One that would gain privileges by that is left alone.
  void attach(pid_t child, const std::string& program);
  // Once the child is free to exec. If it does not get there soon, it is let go.
  void run_to_entry();
  void release();
  bool holds() const { return pid_ != 0; }

 private:
  // The code of the next stop, or 0 if the command has ended.
  int await_stop() const;
  // Both give the stop that came instead, if the command is not held.
  std::optional<int> run_to_signal(Address entry) const;
  std::optional<int> run_to_trap(Address entry) const;

  pid_t pid_ = 0;
};

}  // namespace hotstack
