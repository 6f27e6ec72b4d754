#pragma once

#include <ctime>

#include <map>
#include <memory>
#include <optional>
#include <vector>

#include "record/sampler/sampled_thread.h"
#include "target/target.h"

namespace hotstack {

// Follows the threads of one process, and decides which of them a tick looks at. Looking at a
// thousand costs too much for every tick, so those that have slept for long are passed over while
// the process's CPU clock shows that none of them can have run.
class SampledProcess {
 public:
  SampledProcess(const SamplerContext& all, Target target);

  // Tells the front of it, ahead of the first tick.
  void introduce() {
    if (!ended_ && !started_) start();
  }
  // Once for each tick. After a stuck read it is called again, and goes on where it was.
  void on_tick();
  // Reading thousands of threads takes many ticks. So the first tick reads those that have used the
  // most CPU time, and this the others, until `deadline`. False if there were none.
  bool catch_up(Instant deadline);
  // Gets on with the samples that are pending.
  void poll_pending();
  Urgency urgency() const;
  // As of their latest samples.
  size_t running_threads() const;
  void give_up();
  // Between ticks that are far apart.
  void check_for_exit();

  // Asks its language's runtime, if that is `urgent` or due. `now` counts from the start.
  void call_roll(Nanos now, bool urgent);
  void end();

  // Acts on what the facts have brought up since the last call.
  struct Leads {
    std::vector<pid_t> to_follow;
    bool searched = false;  // the threads' stacks, for locks
  };
  Leads take_leads();

  pid_t pid() const { return shared_.pid(); }
  const std::shared_ptr<ProcessAccess>& access() const { return shared_.walked.access; }
  const std::vector<pid_t>& only_threads() const { return only_threads_; }
  bool has_runtime() const { return !shared_.walked.runtimes.empty(); }
  bool ended() const { return ended_; }
  bool exited() const { return described_.exited; }
  // Also under threads that have not run, which inherit the children of those that end.
  void note_all_children();
  // The children that ticks have come upon since the last call, some more than once.
  std::vector<pid_t> take_children() { return std::exchange(children_, {}); }

 private:
  // Up to this many quiet threads, checking each is as cheap as finding out whether it is needed.
  static constexpr size_t kFewThreads = 16;
  // A quiet thread that wakes is seen after this time and two ticks at most.
  static constexpr Nanos kLongestUnseen = std::chrono::milliseconds(60);

  // When work that began at `began` may be repeated: so that it takes a small share of the time,
  // and a larger one if it must, to come round within kLongestUnseen.
  static Instant next_turn(Instant began, int rest);

  bool start();
  void look_without_sampling();
  bool needs_another_tick() const;
  void list_threads();
  void defer_most_threads();
  void catch_up(SampledThread& thread);
  bool stands_still();
  bool quiet_threads_may_have_run();
  void on_tick(SampledThread& thread);
  void note_children_of(const SampledThread& thread);
  void sort_threads();
  void check_now_and_then();
  void check_forks();
  void refresh_some_names();
  void check_stalls();
  void forget_samples();
  void report_changes();
  void fail(const std::string& text);

  ProcessContext shared_;
  const std::vector<pid_t> only_threads_;
  Process described_;
  bool started_ = false;
  bool ended_ = false;
  bool told_of_stall_ = false;
  std::vector<pid_t> children_;

  std::map<pid_t, std::unique_ptr<SampledThread>> threads_;
  std::vector<SampledThread*> active_;  // all but the quiet ones
  std::vector<pid_t> deferred_;         // the next one last
  size_t listed_ = 0;
  int extra_ticks_ = 0;
  int stalls_passed_ = 0;
  bool list_again_ = true;
  Instant next_listing_{};
  Instant next_check_{};
  pid_t last_renamed_ = 0;

  Nanos quiet_cpu_time_{};  // the sum over the quiet threads
  Nanos unexplained_{};     // the process's CPU time that no live thread accounts for
  std::optional<Nanos> clock_reading_;
  std::optional<Nanos> clock_at_rest_;  // read before all threads were last found asleep
  bool scanning_ = false;
  Instant next_clock_check_{};
  Instant known_quiet_{};
  Instant next_scan_{};

  RollCaller roll_caller_;
  Nanos next_roll_{};
  std::vector<pid_t>
      relatives_;  // that may hold a lock for which it waits, until they are followed
};

}  // namespace hotstack
