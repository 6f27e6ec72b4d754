#include "end_requests.h"

#include <poll.h>
#include <sys/signalfd.h>
#include <unistd.h>

#include <array>
#include <vector>

#include "os/tasks/signals.h"

namespace hotstack {
namespace {

sigset_t ending_signals() {
  std::vector<int> others = {SIGHUP,  SIGQUIT, SIGUSR1,   SIGUSR2, SIGALRM,
                             SIGXCPU, SIGPWR,  SIGVTALRM, SIGPROF, SIGIO};
  for (int signal = SIGRTMIN; signal <= SIGRTMAX; ++signal) others.push_back(signal);
  sigset_t blocked;
  sigprocmask(SIG_BLOCK, nullptr, &blocked);
  sigset_t signals = signal_set({SIGINT, SIGTERM});
  for (const int signal : others) {
    struct sigaction action {};
    sigaction(signal, nullptr, &action);
    // One that would not have ended us, as under nohup, ends nothing.
    if (action.sa_handler == SIG_DFL && sigismember(&blocked, signal) == 0) {
      sigaddset(&signals, signal);
    }
  }
  return signals;
}

// Those that have come already are dropped: they asked for the result that is being written.
void unblock_afresh(const sigset_t& signals) {
  drop_pending(signals);
  sigprocmask(SIG_UNBLOCK, &signals, nullptr);
}

}  // namespace

EndRequests::EndRequests(Subject subject) : signals_(ending_signals()) {
  sigprocmask(SIG_BLOCK, &signals_, nullptr);
  fd_ = Fd(signalfd(-1, &signals_, SFD_NONBLOCK | SFD_CLOEXEC));
  if (!fd_) throw Error("cannot wait for signals: " + Errno{}.text());
  if (subject == Subject::command) witness_.emplace();
}

int EndRequests::pump(Recorder& recorder) {
  std::array<pollfd, 2> watched = {{{fd_.get(), POLLIN, 0}, {recorder.fd(), POLLIN, 0}}};
  poll(watched.data(), watched.size(),
       witness_ && witness_->undecided() ? 10 : recorder.longest_wait_ms());
  recorder.pump();
  const int signal = watched[0].revents != 0 ? take() : 0;
  if (!witness_) return signal;
  if (signal != 0) witness_->ask_about(signal);
  const pid_t command = recorder.command_status() ? 0 : recorder.command();
  for (const auto& [number, for_all] : witness_->take_verdicts()) {
    if (for_all && command != 0 && leads_job_apart(command)) kill(-command, number);
    // What the command makes of a signal that has reached it too is its own affair.
    if (!for_all && number != SIGINT) dismissal_ = number;
    if (number != SIGTERM) continue;
    // `pkill -f` reaches the witness and not the command, so asking again must work.
    if (!first_term_) first_term_ = Clock::now();
    if (Clock::now() - *first_term_ > kEcho) dismissal_ = number;
  }
  return signal;
}

int EndRequests::pump(Gatherer& gatherer) {
  gatherer.pump(fd_.get());
  return take();
}

int EndRequests::wait(int fd) const {
  std::array<pollfd, 2> watched = {{{fd_.get(), POLLIN, 0}, {fd, POLLIN, 0}}};
  poll(watched.data(), watched.size(), 50);
  return take();
}

void EndRequests::release_interrupt() const { unblock_afresh(signal_set({SIGINT})); }

void EndRequests::release() const { unblock_afresh(signals_); }

int EndRequests::take() const {
  signalfd_siginfo signal{};
  return read(fd_.get(), &signal, sizeof signal) > 0 ? static_cast<int>(signal.ssi_signo) : 0;
}

}  // namespace hotstack
