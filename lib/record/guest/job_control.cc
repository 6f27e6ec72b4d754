#include "record/guest/job_control.h"

#include <termios.h>
#include <unistd.h>

#include "os/keyed_text.h"
#include "os/proc/proc_dir.h"
#include "os/tasks/signals.h"

namespace hotstack {
namespace {

sigset_t terminal_stops() { return signal_set({SIGTSTP, SIGTTIN, SIGTTOU}); }

void hold_stops_back() {
  const sigset_t stops = terminal_stops();
  sigprocmask(SIG_BLOCK, &stops, nullptr);
}

// The signal by which the process is stopped, or 0. Only a parent could wait for that.
int stop_signal_of(pid_t pid) {
  constexpr int kStateField = 3;
  constexpr int kExitCodeField = 52;
  const std::string stat = read_proc_file(pid, "stat");
  std::string_view fields = std::string_view(stat).substr(stat.rfind(')') + 1);
  const std::string_view state = take_word(fields);
  if (state != "T" && state != "t") return 0;
  for (int field = kStateField + 1; field < kExitCodeField; ++field) take_word(fields);
  const int code = parse_integer<int>(take_word(fields)).value_or(0);
  if (code == SIGSTOP || code == SIGTSTP || code == SIGTTIN || code == SIGTTOU) return code;
  // A tracer's stops have other codes, and that of a setuid program is hidden.
  return state == "T" ? SIGSTOP : 0;
}

// Returns when we are continued, or at once where no shell could do that: the kernel drops these
// signals in an orphaned process group.
void stop_self(int signal) {
  const auto before = std::signal(signal, SIG_DFL);
  raise(signal);
  JobControl::let_stops_through();
  hold_stops_back();
  std::signal(signal, before);
}

}  // namespace

std::optional<JobControl> JobControl::of_terminal() {
  if (auto terminal = Fd::open("/dev/tty", O_RDONLY | O_NONBLOCK)) {
    return JobControl(std::move(*terminal));
  }
  // A minimal image may lack that file.
  for (const int fd : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}) {
    if (tcgetsid(fd) == getsid(0)) return JobControl(Fd(fcntl(fd, F_DUPFD_CLOEXEC, 3)));
  }
  return std::nullopt;
}

JobControl::JobControl(Fd terminal) : terminal_(std::move(terminal)) { hold_stops_back(); }

void JobControl::let_stops_through() {
  const sigset_t stops = terminal_stops();
  sigprocmask(SIG_UNBLOCK, &stops, nullptr);
}

// Programs that make a group mostly do so first of all.
int JobControl::interval_ms() const { return is_early() ? 5 : 50; }

bool JobControl::in_foreground(pid_t group) const { return tcgetpgrp(terminal_.get()) == group; }

void JobControl::follow(pid_t command) {
  if (command == 0) {
    // Its exec hangs, or Ctrl-Z has stopped it before that.
    if (!is_early()) let_stops_through();
    return;
  }
  take_signals(command);
  const int stop = stop_signal_of(command);
  excused_ = parked_ || (excused_ && stop != 0);
  // A traced thread shows the signal for a moment even if it goes on to handle it.
  const bool stopped = std::exchange(last_stop_, stop) == stop && stop != 0;
  if (excused_) return;
  if (stop == SIGTTIN || stop == SIGTTOU) wanted_here_ = false;
  const bool lends = !wanted_here_ && leads_job_apart(command) && in_foreground(getpgrp());
  if (lends && stop != SIGSTOP && stop != SIGTSTP) return lend_terminal(command);
  if (!stopped) return;
  // SIGSTOP comes from debuggers and schedulers too, and then the sampling should go on. It is
  // followed only where a shell would otherwise never get its terminal back.
  const bool holds_up_shell = getpgrp() == getpid() && getsid(0) != getpid() &&
                              (in_foreground(getpgrp()) || in_foreground(getpgid(command)));
  if (stop != SIGSTOP || holds_up_shell) suspend_with(command, stop);
}

void JobControl::take_signals(pid_t command) {
  hold_stops_back();
  const sigset_t stops = terminal_stops();
  const timespec at_once{};
  for (siginfo_t info{}; sigtimedwait(&stops, &info, &at_once) > 0;) {
    const bool from_terminal = info.si_code == SI_KERNEL;
    const bool apart = leads_job_apart(command);
    if (apart && from_terminal && info.si_signo != SIGTSTP && in_foreground(command)) {
      wanted_here_ = true;
      tcsetpgrp(terminal_.get(), getpgrp());
      kill(0, SIGCONT);
    } else if (apart) {
      kill(-command, info.si_signo);
    } else if (!from_terminal && info.si_pid != command) {
      kill(command, info.si_signo);
    }
  }
}

void JobControl::lend_terminal(pid_t command) const {
  // One of the group may have touched the terminal already, and been stopped for it.
  if (tcsetpgrp(terminal_.get(), command) == 0) kill(-command, SIGCONT);
}

void JobControl::suspend_with(pid_t command, int signal) {
  const bool apart = leads_job_apart(command);
  // Ctrl-Z has missed the rest of our pipeline, and the shell waits for all of it.
  if (apart && signal == SIGTSTP && in_foreground(command)) kill(0, SIGTSTP);
  stop_self(signal == SIGSTOP ? SIGTSTP : signal);
  last_stop_ = 0;
  if (apart && !wanted_here_ && in_foreground(getpgrp())) return lend_terminal(command);
  // SIGCONT may have come to the front alone, or the kernel may not have stopped it.
  if (stop_signal_of(command) != 0) kill(apart ? -command : 0, SIGCONT);
}

void JobControl::end(const Ending& command) const {
  if (getpgrp() == getpid() && in_foreground(command.pid)) {
    const SignalsHeld held;
    tcsetpgrp(terminal_.get(), getpgrp());
    // Ctrl-C or Ctrl-\ has missed the rest of our pipeline. A program that handles the signal says
    // so by the status that a shell would give it.
    if (const int signal = command.status - 128; signal == SIGINT || signal == SIGQUIT) {
      kill(0, signal);
      drop_pending(signal_set({signal}));
    }
  }
  // A Ctrl-Z that is still pending was the command's, and has not stopped it.
  drop_pending(terminal_stops());
  let_stops_through();
}

bool leads_job_apart(pid_t command) {
  return getpgrp() == getpid() && getpgid(command) == command && getsid(command) == getsid(0);
}

void continue_front_with(pid_t front, pid_t command) {
  if (command != 0 && stop_signal_of(command) != 0) return;
  // A front that still blocks SIGTSTP was sent SIGSTOP, by somebody who means it.
  const uint64_t blocked =
      number_after(read_proc_file(front, "status"), "SigBlk:", 16).value_or(~0ULL);
  if ((blocked >> (SIGTSTP - 1) & 1) == 0) kill(front, SIGCONT);
}

}  // namespace hotstack
