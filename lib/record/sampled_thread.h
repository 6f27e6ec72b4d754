#pragma once

#include <memory>
#include <optional>
#include <string>

#include "capture/sleeper.h"
#include "capture/stop.h"
#include "record/fault_sampling.h"
#include "record/parenthood.h"
#include "record/perf_sampling.h"
#include "record/sampling.h"
#include "record/thread_load.h"

namespace hotstack {

// Whether the sampler kept the spare CPU taken when threads were let go. If not, they may be there.
enum class Release { attended, unattended };

// Gets one sample of a thread for each tick, in the way that harms it least: none if it has not run
// since the last, from /proc if it is asleep, else by a stop or from perf events. No call waits.
// A sample that is not there yet is owed, and stands for all the ticks until it comes.
class SampledThread {
 public:
  SampledThread(ProcessSampling& process, pid_t tid);

  // Once for each tick, or less often while the thread is quiet. True if it may have run since
  // the last visit.
  bool visit();
  // Gets on with the sample that is owed.
  void pursue();
  // Orders the next tick's stop now, if the thread is likely to need one. True if it did.
  bool book_stop(Instant at, Release release);
  // Pays what is owed with what there is: as a rule, a sample that has no stack.
  void give_up();
  // The next visit takes a sample even if the thread has not run.
  void forget();
  void end();

  pid_t tid() const { return files_.tid(); }
  const std::string& name() const { return name_; }
  bool owed() const { return owed_.has_value(); }
  bool ended() const { return ended_; }
  // It has slept for long, and is not worth a look at every tick.
  bool quiet() const { return quiet_; }
  // As of the latest look, and as of now.
  Nanos cpu_time() const { return load_.cpu_time(); }
  Nanos read_cpu_time();

 private:
  // Each of these returns whether to go on at once.
  bool step();
  bool take_answer(Stop& stop);
  bool try_asleep(std::optional<Glimpse> glimpse, bool& running);
  bool begin_stop(const ProcStat& stat);
  bool await_late_stop();
  bool try_perf(StackEnd otherwise);
  bool conclude(const Snapshot& snapshot, std::optional<Schedstat> asleep);
  bool try_again(StackEnd otherwise);
  bool meet_refusal();

  void look();
  bool order_stop(const ProcStat& stat, Instant at);
  bool may_stop(const ProcStat& stat, Instant now) const;
  bool spared_for_children(const ProcStat& stat, Instant now);
  bool needs_all_registers(const Snapshot& snapshot, const message::Sample& sample) const;
  void prepare_plan();
  // If the standing attachment keeps it still.
  std::optional<Snapshot> read_if_halted();
  void report(message::Sample sample);
  void announce(const std::string& name);
  void send_identity();

  ProcessSampling& process_;
  ThreadFiles files_;
  CopyPlan plan_;
  ThreadLoad load_;
  PerfSampling perf_;
  FaultSampling faults_;
  std::optional<uint32_t> index_;  // in messages
  std::string name_;
  std::string runtime_name_;  // shown instead, if there is one
  pid_t inner_tid_ = 0;
  bool ended_ = false;
  bool quiet_ = false;
  bool new_ = false;     // it began during the profile, and has not been quiet yet
  bool unseen_ = false;  // /proc does not show it asleep
  std::optional<uint64_t> visited_;
  std::optional<Schedstat> asleep_;  // the latest sample holds while this is unchanged
  std::optional<Schedstat> just_read_;
  Result<ProcStat> stat_ = Errno{ENOENT};  // as of the latest look
  Instant last_ran_;
  uint64_t samples_ = 0;
  uint32_t sentry_epoch_ = 0;

  std::optional<uint64_t> owed_;  // since this tick
  Instant owed_since_;
  bool left_owing_ = false;  // by the latest visit
  int attempts_ = 0;
  int refusals_ = 0;
  bool wants_registers_ = false;  // the next step is a stop, although the thread stands still
  std::optional<message::Sample> second_best_;  // if that stop does not come

  std::shared_ptr<Stop> stop_;
  bool booked_ = false;        // its tick is yet to come
  bool stop_is_late_ = false;  // its tick got another sample, so its own is of no use
  Instant next_look_;          // at a thread that has not stopped yet
  std::optional<Nanos> cpu_when_interrupted_;
  Instant no_stop_until_{};
  Parenthood parenthood_;
  StackEnd why_no_stop_ = StackEnd::not_stopped;
};

}  // namespace hotstack
