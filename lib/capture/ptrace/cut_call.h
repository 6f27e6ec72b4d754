#pragma once

#include <csignal>
#include <vector>

#include "capture/ptrace/stopped.h"
#include "capture/safety/calls.h"

namespace hotstack {

// A call that a stop has cut short. The thread is led through the rest of it, part by part, and
// then gets the result of the whole. Only its tracer may call, whenever the thread has stopped.
class CutCall {
 public:
  CutCall(pid_t tid, const StoppedThread& cut, std::vector<CallPart> rest)
      : tid_(tid), cut_(cut), rest_(std::move(rest)), done_(cut.result) {}

  // Lets the thread run into the next part.
  void begin_part();
  // For a stop at a system call's entry or exit. True if the thread runs on, to stop again.
  bool go_on();
  // When it does not, or has stopped for another reason: the call returns what has been done.
  void end();
  bool is_whole() const { return parts_made_ == rest_.size(); }

 private:
  pid_t tid_;
  StoppedThread cut_;
  std::vector<CallPart> rest_;
  int64_t done_;
  size_t parts_made_ = 0;
  bool entered_ = false;
};

// The signal of a stop at a system call, under PTRACE_O_TRACESYSGOOD.
inline constexpr int kSystemCallTrap = SIGTRAP | 0x80;

}  // namespace hotstack
