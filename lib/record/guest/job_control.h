#pragma once

#include <sys/types.h>

#include <optional>

#include "os/clock.h"
#include "os/fd.h"
#include "os/tasks/ending.h"

namespace hotstack {

// A shell knows only the front, so the front stands in for its command: it stops when the command
// does and not before, and takes the command along when it is continued.
//
// The command starts in the front's process group. A program such as `timeout` then makes a group
// of its own, which changes nothing for the leader of a job but would put our command in the
// background. That group is lent the terminal, and gets what is sent to ours.
class JobControl {
 public:
  // Nothing without a controlling terminal, since there is no job control then.
  static std::optional<JobControl> of_terminal();

  // Call it at least every `interval_ms`. 0 stands for a command that has yet to start. It returns
  // only when the job goes on.
  void follow(pid_t command);
  int interval_ms() const;
  // While this is set, a stop of the command is hotstack's own doing.
  void set_parked(bool parked) { parked_ = parked; }
  // Takes the terminal back from a command that has ended.
  void end(const Ending& command) const;

  // Lets Ctrl-Z stop the front directly until the next `follow`, for a call that may block.
  static void let_stops_through();

 private:
  explicit JobControl(Fd terminal);

  void take_signals(pid_t command);
  void lend_terminal(pid_t command) const;
  void suspend_with(pid_t command, int signal);
  bool in_foreground(pid_t group) const;
  bool is_early() const { return Clock::now() - start_ < std::chrono::milliseconds(300); }

  Fd terminal_;
  Instant start_ = Clock::now();
  bool wanted_here_ = false;  // by another process of our pipeline, such as a pager
  bool parked_ = false;
  bool excused_ = false;  // the present stop began while parked
  int last_stop_ = 0;
};

// Whether `command` has made a process group that would be the job's own without hotstack.
bool leads_job_apart(pid_t command);

// For the worker, when the front is stopped: continues a front that stopped with its command, if
// the command has since been continued alone, or has ended (0).
void continue_front_with(pid_t front, pid_t command);

}  // namespace hotstack
