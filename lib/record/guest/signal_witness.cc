#include "record/guest/signal_witness.h"

#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "os/fd.h"
#include "os/keyed_text.h"
#include "os/proc/proc_dir.h"
#include "os/tasks/forked.h"
#include "os/tasks/signals.h"

namespace hotstack {
namespace {

// One that somebody else has reaped is left alone: its id may be another's by now.
void dismiss_witness(pid_t child) {
  if (child == 0 || waitpid(child, nullptr, WNOHANG) != 0) return;
  kill(child, SIGKILL);
  TEMP_FAILURE_RETRY(waitpid(child, nullptr, 0));
}

}  // namespace

SignalWitness::~SignalWitness() { dismiss_witness(child_); }

void SignalWitness::post() {
  const pid_t parent = getpid();
  const SignalsHeld held;
  const pid_t child = fork();
  if (child != 0) {
    child_ = std::max(child, 0);
    return;
  }
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  // What is sent to hotstack by name must not reach it.
  prctl(PR_SET_NAME, "signal-witness");
  close_all_but({});
  while (getppid() == parent) pause();
  _exit(0);
}

void SignalWitness::ask_about(int signal) {
  // The time in which a scheduler gets round to all the processes of a job.
  constexpr Nanos kRound = std::chrono::milliseconds(50);
  asked_.emplace(signal, Clock::now() + kRound);
}

// The child blocks all signals, so they stay pending until it is replaced.
bool SignalWitness::saw(int signal) {
  const uint64_t bit = uint64_t{1} << (signal - 1);
  if (child_ == 0 || waitpid(child_, nullptr, WNOHANG) != 0) post();
  const std::string status = read_proc_file(child_, "status");
  const uint64_t pending = number_after(status, "ShdPnd:", 16).value_or(0);
  if ((pending & bit) != 0) {
    seen_ |= pending;
    const pid_t old = child_;
    post();
    dismiss_witness(old);
  }
  return (std::exchange(seen_, seen_ & ~bit) & bit) != 0;
}

std::vector<SignalWitness::Verdict> SignalWitness::take_verdicts(int withheld) {
  std::vector<Verdict> verdicts;
  std::erase_if(asked_, [&](const auto& entry) {
    const auto& [signal, due] = entry;
    if (signal == withheld || Clock::now() < due) return false;
    verdicts.push_back({signal, saw(signal)});
    return true;
  });
  return verdicts;
}

}  // namespace hotstack
