#pragma once

#include <sys/types.h>

#include <optional>
#include <string>
#include <vector>

#include "os/fd.h"
#include "record/front/profile_builder.h"
#include "record/guest/job_control.h"
#include "record/guest/share.h"
#include "record/options.h"
#include "target/target.h"

namespace hotstack {

// The front's side of a recording. A forked worker does all that touches the targets; this takes
// in what it sends, and replaces it if it dies or falls silent. No call but the destructor waits,
// and `pump` while the job is suspended. Make it before the process has a second thread.
class Recorder {
 public:
  // Throws if the limits that hotstack shares with the targets leave it no room.
  Recorder(std::vector<Target> targets, RecordOptions options);
  Recorder(const Recorder&) = delete;
  ~Recorder();

  // Call `pump` when this can be read, and after `longest_wait_ms` in any case. It may change, or
  // be -1.
  int fd() const { return socket_.get(); }
  int longest_wait_ms() const;
  void pump();

  // Ends the sampling. The names of the last frames may take a moment more.
  void stop();
  // Does without whatever is still to come.
  void abandon();
  bool sampling() const { return sampling_; }
  bool finished() const { return finished_; }
  // What the naming is waiting for, if it is a download.
  const std::string& progress() const { return progress_; }

  // All that has come so far. Its warnings leave out the failures.
  Profile profile() const { return builder_.profile(); }
  void drop_before(Nanos time) { builder_.drop_before(time); }
  const Stats& stats() const { return builder_.stats(); }
  size_t thread_count() const { return builder_.thread_count(); }
  Nanos elapsed() const { return Clock::now() - start_; }
  // Why some processes yield no stacks, or fewer.
  const std::vector<std::string>& failures() const { return failures_; }
  std::vector<std::string> take_failures() { return std::exchange(failures_, {}); }

  // Whether a probe could not be had. The last failure says why.
  bool probe_failed() const { return probe_failed_; }
  // What should be said of the probes at once.
  std::vector<std::string> take_notices() { return std::exchange(notices_, {}); }
  uint64_t hit_count() const { return hit_count_; }
  // Those that are triggers.
  std::vector<message::Hit> take_hits() { return std::exchange(hits_, {}); }

  // Of the options' command: 0 if it has not started, and its status once it has ended.
  pid_t command() const { return command_; }
  std::optional<int> command_status() const {
    return command_ending_ ? std::optional(command_ending_->status) : std::nullopt;
  }
  const std::optional<Ending>& command_ending() const { return command_ending_; }
  // 127 or 126 if the command could not be run, as from a shell; else 1.
  int failure_status() const { return failure_status_; }
  // If Ctrl-C has killed the command, dies of it too: a shell leaves a loop or a script only then.
  void share_interrupt_of_command() const;
  pid_t worker() const { return worker_; }

  // Returns the request's number. A worker that is lost answers nothing.
  uint32_t ask(Request::Kind kind, pid_t apart = 0);
  bool answered(uint32_t request) const { return answered_ >= request; }
  // What the standing attachment has seen since the last call. A release is for all that were
  // taken.
  bool has_caught() const { return !caught_.empty(); }
  std::vector<Caught> take_caught();
  std::vector<Ending> take_crashed() { return std::exchange(crashed_, {}); }

 private:
  void start_worker();
  bool receive();
  void take(const Message& message);
  void note(const Ending& ending);
  void note(const message::Hit& hit);
  void note(const message::ProbeNotice& notice);
  bool worker_is_silent();
  void lose_worker(const std::string& how);

  std::vector<Target> targets_;
  RecordOptions options_;
  const Share share_;
  std::optional<JobControl> job_;  // for a command on a terminal
  const Instant start_ = Clock::now();
  ProfileBuilder builder_;
  std::vector<std::string> failures_;
  int failure_status_ = 1;
  std::string progress_;
  bool sampling_ = true;
  bool stopping_ = false;
  bool finished_ = false;
  pid_t command_ = 0;
  std::optional<Ending> command_ending_;
  uint32_t requests_ = 0;
  uint32_t answered_ = 0;
  std::vector<Caught> caught_;
  uint32_t caught_taken_ = 0;  // from the present worker
  std::vector<Ending> crashed_;
  bool probe_failed_ = false;
  std::vector<std::string> notices_;
  uint64_t hit_count_ = 0;
  std::vector<message::Hit> hits_;

  pid_t worker_ = 0;
  int workers_lost_ = 0;
  Fd socket_;
  std::string received_;
  Instant last_pump_ = start_;
  Nanos silence_{};
};

}  // namespace hotstack
