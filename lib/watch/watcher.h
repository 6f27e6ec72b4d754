#pragma once

#include <deque>
#include <functional>
#include <list>

#include "record/front/recent_window.h"
#include "target/target.h"
#include "watch/incident.h"
#include "watch/signal_relay.h"
#include "watch/trigger_checks.h"

namespace hotstack {

// The front of `hotstack watch`. It has one thread, and all its waits go through `await`, which
// keeps the recording and the job's signals going. watcher.cc notices; response.cc acts.
class Watcher {
 public:
  using Say = std::function<void(std::string_view)>;

  Watcher(WatchOptions options, std::vector<Target> targets,
          const std::vector<std::string>& warnings, Say say);

  // Returns the exit status.
  int run();

 private:
  void step();
  // False if the time ran out first.
  bool await(const std::function<bool()>& condition, Nanos patience);
  void take_signal(const SignalRelay::Arrival& arrival);
  std::vector<BackgroundTask*> tasks();
  void reap_strays();
  void warn(const std::string& text);
  pid_t job() const { return recorder_.command() != 0 ? recorder_.command() : first_target_; }
  bool urgent() const { return term_ || recorder_.has_caught(); }

  void notice(std::vector<Firing> firings);
  void take_signals_of_job(std::vector<Firing>& firings);
  void take_hits(std::vector<Firing>& firings);
  void note_crash(const Caught& crash, std::vector<Firing>& firings);
  void note_term(pid_t sender, pid_t receiver, std::vector<Firing>& firings);
  bool refresh();
  void let_signals_go();
  void save_outcome();

  Incident make_incident(std::vector<Firing> firings, bool refreshed);
  void add_heap_damage(Profile& profile);
  void respond(const Incident& incident);
  std::string save(const Incident& incident, std::vector<std::string>& lines);
  void leave_cores_to_kernel(std::vector<std::string>& lines) const;
  bool can_park(const Incident& incident, std::vector<std::string>& lines) const;
  void detach(Request::Kind how);
  void take_cores(const std::vector<const Process*>& processes, const std::string& folder,
                  bool parked);
  void run_hook(const Incident& incident, const std::string& folder);
  void hold(const Incident& incident);
  void kill_job();

  const WatchOptions options_;
  const Say say_;
  const pid_t first_target_;
  std::vector<std::string> warnings_;
  SignalRelay relay_;
  Recorder recorder_;
  RecentWindow window_;
  CoolDown cool_down_;
  TriggerChecks checks_;
  std::list<BackgroundTask> tasks_;  // hooks, and whatever else has not been seen to end

  // What signals to hotstack have asked for.
  std::optional<pid_t> term_;  // its sender
  uint64_t interruptions_ = 0;
  bool dump_wanted_ = false;

  std::vector<Caught> crashes_;                   // of the incident under way
  std::vector<std::pair<uint32_t, Nanos>> hits_;  // likewise: their probes and times
  std::optional<Instant> warned_;                 // when its SIGTERM was seen
  Instant linger_until_{};
  bool holding_ = false;  // some signal waits for our word
  std::deque<pid_t> known_crashes_;
  uint64_t incidents_ = 0;
  uint64_t crashes_passed_over_ = 0;
  bool blamed_ = false;  // some incident shows the job as bad
  bool failed_ = false;
  bool leaving_ = false;   // for a signal
  bool complete_ = false;  // by --max-incidents or --kill
};

}  // namespace hotstack
