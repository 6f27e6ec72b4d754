#include "watch/signal_relay.h"

#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/wait.h>
#include <unistd.h>

#include "os/forked.h"
#include "os/keyed_text.h"
#include "os/parse.h"
#include "os/proc_dir.h"

namespace hotstack {

SignalRelay::SignalRelay(bool for_command) : for_command_(for_command) {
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
  if (for_command) post_witness();
}

SignalRelay::~SignalRelay() {
  if (witness_ != 0 && waitpid(witness_, nullptr, WNOHANG) == 0) kill(witness_, SIGKILL);
}

void SignalRelay::post_witness() {
  const pid_t front = getpid();
  const pid_t child = fork();
  if (child != 0) {
    witness_ = std::max(child, 0);
    return;
  }
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  // What is sent to hotstack by name must not reach it.
  prctl(PR_SET_NAME, "signal-witness");
  close_all_but({});
  while (getppid() == front) pause();
  _exit(0);
}

std::vector<SignalRelay::Arrival> SignalRelay::receive() {
  // The time in which a scheduler gets round to all the processes of a job.
  constexpr Nanos kRound = std::chrono::milliseconds(50);
  std::vector<Arrival> arrivals;
  for (signalfd_siginfo info{}; read(fd_.get(), &info, sizeof info) > 0;) {
    const int signal = static_cast<int>(info.ssi_signo);
    arrivals.push_back({signal, static_cast<pid_t>(info.ssi_pid)});
    if (for_command_ && signal != SIGUSR1 && signal != SIGCHLD)
      owed_.emplace(signal, Clock::now() + kRound);
  }
  return arrivals;
}

// The witness blocks these signals, so they stay pending until it is replaced.
bool SignalRelay::was_witnessed(int signal) {
  const uint64_t bit = uint64_t{1} << (signal - 1);
  if (witness_ != 0 && waitpid(witness_, nullptr, WNOHANG) != 0) post_witness();
  const std::string status =
      read_file("/proc/" + std::to_string(witness_) + "/status").value_or("");
  const uint64_t pending = number_after(status, "ShdPnd:", 16).value_or(0);
  if ((pending & bit) != 0) {
    witnessed_ |= pending;
    kill(witness_, SIGKILL);
    post_witness();
  }
  return (std::exchange(witnessed_, witnessed_ & ~bit) & bit) != 0;
}

void SignalRelay::pass_on(pid_t command, int withheld) {
  for (auto owed = owed_.begin(); owed != owed_.end();) {
    const int signal = owed->first;
    if (signal == withheld || Clock::now() < owed->second) {
      ++owed;
      continue;
    }
    if (!was_witnessed(signal) || getpgid(command) != getpgrp()) kill(command, signal);
    owed = owed_.erase(owed);
  }
}

}  // namespace hotstack
