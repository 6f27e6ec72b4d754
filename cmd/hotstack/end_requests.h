#pragma once

#include <csignal>
#include <optional>

#include "hosts/gather.h"
#include "os/fd.h"
#include "record/front/recorder.h"
#include "record/guest/signal_witness.h"

namespace hotstack {

// Holds back the signals that would end hotstack, to be read as requests to end the sampling.
class EndRequests {
 public:
  enum class Subject { running_targets, command };

  // Tools such as timeout send one signal twice within this time, to the process and to its group.
  static constexpr Nanos kEcho = std::chrono::milliseconds(500);

  explicit EndRequests(Subject subject = Subject::running_targets);

  // Waits a moment for one, lets the recorder work, and returns the signal that came, or 0.
  int pump(Recorder& recorder);
  int pump(Gatherer& gatherer);
  // The same for work that has something new when `fd` can be read, if that is not -1.
  int wait(int fd) const;

  // The signal, if any, that told hotstack to go without waiting for its command.
  int dismissal() const { return dismissal_; }

  // From now on Ctrl-C ends the process again.
  void release_interrupt() const;
  // The same for all of them, as while it waits for a reader of its output.
  void release() const;

 private:
  int take() const;

  sigset_t signals_{};
  Fd fd_;
  std::optional<SignalWitness> witness_;
  int dismissal_ = 0;
  std::optional<Instant> first_term_;
};

}  // namespace hotstack
