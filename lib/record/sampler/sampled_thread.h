#pragma once

#include <optional>
#include <string>
#include <variant>

#include "capture/proc/sleeper.h"
#include "record/sampler/fault_sampling.h"
#include "record/sampler/origin_sampling.h"
#include "record/sampler/perf_sampling.h"
#include "record/sampler/station_sampling.h"
#include "record/sampler/thread_clues.h"
#include "record/sampler/thread_identity.h"
#include "record/sampler/thread_load.h"
#include "walk/roll_caller.h"

namespace hotstack {

// How soon a sample that is pending needs attention.
enum class Urgency : uint8_t { none, next_tick, soon };

// Gets one sample of a thread for each tick, by the method that `choose_method` gives. No call
// waits: a sample that is not there yet is pending, and stands for all the ticks until it comes.
class SampledThread {
 public:
  SampledThread(ProcessContext& process, pid_t tid)
      : process_(process), files_(process.walked.access, tid) {}

  // Once for each tick, or less often while the thread is quiet. True if it may have run since
  // the last tick.
  bool on_tick();
  // In place of the first tick: only notes that it is there. What `catch_up` reads later counts
  // from this tick, unless the thread has run meanwhile. False if that cannot be told.
  bool defer();
  // True if it had been deferred.
  bool catch_up();
  // Gets on with the sample that is pending.
  void poll_pending();
  // Records the pending sample with what there is: as a rule, without a stack.
  void give_up();
  // The next tick takes a sample even if the thread has not run.
  void forget();
  // Another thread can rename one that never runs.
  void refresh_name();
  // If it sleeps on, no sample would tell which of the sought locks it may hold.
  void search_for_locks();
  void end();

  pid_t tid() const { return files_.tid(); }
  const std::string& name() const { return identity_.name(); }
  bool pending() const { return std::holds_alternative<Pending>(state_); }
  bool ended() const { return std::holds_alternative<Ended>(state_); }
  bool was_running() const { return was_running_; }
  // It has slept for long, and is not worth a check at every tick.
  bool quiet() const;
  Urgency urgency() const;
  // Whether some access to it was refused.
  bool refused() const { return memory_refused_ || station_.refused(); }
  // As of the latest check, and as of now.
  Nanos cpu_time() const { return load_.cpu_time(); }
  Nanos read_cpu_time();
  RollCaller::Attendee attendee() const { return {tid(), latest_call_, samples_}; }
  // Since its latest sample.
  bool has_run();

 private:
  // The next tick needs a new sample.
  struct Awake {};
  // The latest sample holds for as long as `schedstat` stays the same.
  struct Asleep {
    Schedstat schedstat;
    bool ticked = false;  // since that sample
    bool quiet = false;
  };
  // It has no sample yet, and has not run since `tick`.
  struct Deferred {
    uint64_t tick = 0;
    Schedstat schedstat;
  };
  struct Pending {
    uint64_t tick = 0;
    Instant since;
    std::optional<Schedstat> just_read;  // for the first step
    int attempts = 0;
    // The thread stands still, but its stack needs registers that only a stop gives.
    bool wants_registers = false;
    std::optional<Situation> undecided;  // set while it is not known whether a stop is safe
    std::optional<message::Sample> second_best;
  };
  struct Ended {};

  bool sleeps_on(const Result<Schedstat>& schedstat, Instant now);

  // Each of these returns whether to go on at once, and may end the Pending state.
  bool step(Pending& pending);
  std::optional<bool> sample_sleeper(Pending& pending, const Result<ProcStat>& stat,
                                     std::optional<RecentState> recent);
  bool sample_running(Pending& pending, const ProcStat& stat);
  bool order_stop(Pending& pending, const ProcStat& stat, const Situation& situation);
  bool await_late_stop(Pending& pending);
  bool take_answer(Pending& pending, Stop& stop);
  bool sample_by_timer(Pending& pending, const Situation& situation);
  bool fall_back_on_timer(Pending& pending, StackEnd otherwise);
  bool count_only(const Situation& situation, StackEnd end);
  bool conclude(Pending& pending, const Snapshot& snapshot, std::optional<Schedstat> asleep);

  Result<ProcStat> read_stat();
  Situation assess(const ProcStat& stat);
  bool needs_all_registers(const Snapshot& snapshot, const message::Sample& sample) const;
  void prepare_plan();
  std::optional<Snapshot> read_if_halted();
  void warn_of_missing_stack(const Situation& situation) const;
  // For --verbose, once for each method.
  void tell_of(Method method, const Situation& situation);
  void report(message::Sample sample, std::optional<Schedstat> asleep = std::nullopt);

  ProcessContext& process_;
  ThreadFiles files_;
  ThreadIdentity identity_{process_, files_};
  ThreadLoad load_;
  ThreadRisks risks_{process_.risks, files_};
  CopyPlan plan_;
  StationSampling station_{process_, files_};
  ThreadClues clues_{process_, files_.tid()};
  PerfSampling perf_{process_, files_.tid(), clues_};
  FaultSampling faults_{process_, files_.tid()};
  OriginSampling origins_{process_, files_.tid()};

  std::variant<Awake, Asleep, Deferred, Pending, Ended> state_;
  std::optional<uint64_t> latest_tick_;
  Instant last_ran_;
  uint64_t samples_ = 0;
  KernelCall latest_call_;  // of the latest sample, unless that is of a moment between two waits
  uint32_t standing_tracer_epoch_ = 0;
  unsigned told_methods_ = 0;
  bool exiting_ = false;
  bool was_running_ = false;  // at the latest sample
  bool memory_refused_ = false;
};

}  // namespace hotstack
