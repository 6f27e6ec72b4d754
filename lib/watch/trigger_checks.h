#pragma once

#include <map>
#include <optional>
#include <set>

#include "record/front/recorder.h"
#include "watch/background_task.h"
#include "watch/cool_down.h"
#include "watch/watch_options.h"

namespace hotstack {

// Goes round the triggers that need looking after, and the free space. Each trigger fires once
// when its condition begins to hold. No call waits.
class TriggerChecks {
 public:
  TriggerChecks(const WatchOptions& options, const Recorder& recorder, CoolDown& cool_down);
  TriggerChecks(const TriggerChecks&) = delete;
  ~TriggerChecks() { end(); }

  // `job` is the pid that checks are told.
  std::vector<Firing> go_round(pid_t job);
  std::vector<std::string> take_warnings() { return std::exchange(warnings_, {}); }
  // Its child processes.
  std::vector<BackgroundTask*> tasks();
  void end();

 private:
  struct Check {
    std::string command;
    Instant due;
    std::optional<BackgroundTask> running;
    std::optional<Firing> failure;  // of its latest run
  };

  void tend(Check& check, pid_t job);
  void mind_space();
  std::vector<Firing> keep_news(const std::vector<Firing>& holding);

  const WatchOptions& options_;
  const Recorder& recorder_;
  CoolDown& cool_down_;
  Triggers triggers_;
  Instant triggers_due_{};
  std::vector<Firing> triggered_;
  std::vector<Nanos> timeouts_;
  std::vector<Check> checks_;
  std::set<std::pair<std::string, pid_t>> reported_;  // by key, while they go on holding

  std::optional<BackgroundTask> space_check_;
  Instant space_due_{};
  std::set<std::string> short_folders_;
  std::vector<std::string> warnings_;
};

}  // namespace hotstack
