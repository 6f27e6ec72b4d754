#include "watch/signal_relay.h"

#include <sys/signalfd.h>
#include <unistd.h>

#include "record/guest/job_control.h"

namespace hotstack {

SignalRelay::SignalRelay(bool for_command) {
  sigset_t signals;
  sigemptyset(&signals);
  std::vector<int> taken = {SIGTERM, SIGINT, SIGHUP, SIGQUIT, SIGUSR2, SIGALRM, SIGWINCH, SIGPWR};
  // Some containers are stopped with one of these.
  for (int signal = SIGRTMIN; signal <= SIGRTMAX; ++signal) taken.push_back(signal);
  for (const int signal : taken) {
    struct sigaction action {};
    sigaction(signal, nullptr, &action);
    // As under nohup. A command may have a handler all the same.
    if (for_command || action.sa_handler != SIG_IGN) sigaddset(&signals, signal);
  }
  sigaddset(&signals, SIGUSR1);
  sigaddset(&signals, SIGCHLD);
  sigprocmask(SIG_BLOCK, &signals, nullptr);
  fd_ = Fd(signalfd(-1, &signals, SFD_NONBLOCK | SFD_CLOEXEC));
  if (for_command) witness_.emplace();
}

std::vector<SignalRelay::Arrival> SignalRelay::receive() {
  std::vector<Arrival> arrivals;
  for (signalfd_siginfo info{}; read(fd_.get(), &info, sizeof info) > 0;) {
    const int signal = static_cast<int>(info.ssi_signo);
    arrivals.push_back({signal, static_cast<pid_t>(info.ssi_pid)});
    if (witness_ && signal != SIGUSR1 && signal != SIGCHLD) witness_->ask_about(signal);
  }
  return arrivals;
}

void SignalRelay::pass_on(pid_t command, int withheld) {
  for (const auto& [signal, for_all] : witness_->take_verdicts(withheld)) {
    if (for_all && getpgid(command) == getpgrp()) continue;
    kill(for_all && leads_job_apart(command) ? -command : command, signal);
  }
}

}  // namespace hotstack
