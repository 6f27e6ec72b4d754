#pragma once

#include <array>
#include <atomic>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <vector>

#include "facts/calls/child_connects.h"
#include "facts/calls/failure_trace.h"
#include "facts/forks.h"
#include "facts/highs.h"
#include "facts/lock_hunt.h"
#include "facts/objects.h"
#include "facts/resources.h"
#include "facts/setup_reader.h"
#include "profile/process_facts.h"

namespace hotstack {

// How far the readings of a process go.
struct FactOptions {
  bool census = false;
  bool follow = false;  // waits, to other processes
  // Descriptors and failing calls are read as time goes by, and not only in whole readings.
  bool thorough = false;
};

// Gathers the facts of one process. The sampler says what it saw, which costs it next to nothing;
// another thread then looks into that. A thread that goes on sleeping costs neither of them
// anything.
class ProcessWatch : public std::enable_shared_from_this<ProcessWatch> {
 public:
  // What the readings have found for the sampler to look into.
  struct Leads {
    std::vector<pid_t> processes;
    std::optional<std::vector<uint64_t>> locks;  // whose holders are sought, if those have changed
  };

  // Times count from `start`.
  ProcessWatch(std::shared_ptr<ProcessAccess> process, Instant start, FactOptions options = {})
      : process_(std::move(process)), start_(start), options_(options) {}

  // For the sampler, each time that it has read a thread anew.
  void saw(pid_t tid, ThreadState state, const KernelCall& call, bool used_kernel);
  // Of a running thread. Its time is filled in.
  void saw_call(SeenCall call);
  void saw_mentions(pid_t tid, std::vector<LockMention> mentions);
  void saw_end_of(pid_t tid);

  // A lock can change hands within microseconds, so its owner goes with a stack only if both are
  // copied at once. The sampler adds these ranges to its copy, and shows what it got.
  void add_wanted_ranges(std::vector<AddressRange>& ranges) const;
  void saw_memory(pid_t tid, pid_t inner_tid, Instant taken,
                  const std::function<std::string_view(AddressRange)>& copied);

  // The next read_facts() uses these in place of `maps`, so it must come soon.
  void saw_mappings(std::vector<Mapping> mappings);
  // A launcher gives a child its rank only with the new program.
  void saw_exec() { environment_read_ = false; }

  // Whether it has set new highs at several readings, the latest not long ago.
  bool memory_is_rising() const { return memory_.rises(); }
  // The same for its descriptors or its threads.
  bool has_growing_pile() const { return descriptors_.rises() || threads_.rises(); }
  bool maps_more_and_more() const { return mapped_.rises(); }
  std::optional<Leads> take_leads();

  // Whether a whole reading has been made since the sampler last saw anything.
  bool is_current() const { return current_; }
  void outdate() { current_ = false; }

  // For the reading thread: whether it is one of a crowd that has no census, and has neither run
  // since this was last asked nor a wait to be timed. One whole reading will then do.
  bool rests();

  // A routine reading of a process with very many threads may leave out its usage.
  enum class Depth { routine, whole };

  // For one other thread, a WatchedThread: what `ProcessFacts::update` takes. Nothing if the
  // process is gone, or an earlier reading is stuck in it. Without `around` there is no census.
  std::optional<ProcessFacts> read_facts(Depth kind,
                                         const std::shared_ptr<Surroundings>& around = nullptr);
  // After a reading, from the same thread. Nothing, most of the time: a setup seldom changes.
  std::optional<SeenSetup> read_setup(SetupReader& reader);
  // Whether another reading would tell more, even with nothing more from the sampler.
  bool unsettled() const { return !hazard_.stuck() && (mutexes_.unsettled() || has_peers_); }

 private:
  struct WantedMutex {
    uint64_t address = 0;
    Instant until;
  };

  // What the sampler has told since the last reading.
  struct Told {
    std::map<pid_t, SeenWait> waits;
    std::map<pid_t, FailureTrace::Activity> active;
    std::vector<SeenCall> calls;
    std::vector<MutexHold> holds;
  };

  static constexpr Nanos kPatience = std::chrono::milliseconds(200);

  std::vector<Variable> read_environment(Depth kind);
  std::optional<ProcessFacts> inspect(Depth kind, Told told);
  bool read_usage(Nanos now, ProcessFacts& facts);
  void seek_holders(std::vector<uint64_t> locks, Depth kind);
  void take_census(Depth kind, const std::shared_ptr<Surroundings>& around, ProcessFacts& facts);

  const std::shared_ptr<ProcessAccess> process_;
  const Instant start_;
  const FactOptions options_;
  const std::optional<Nanos> first_cpu_time_ = process_cpu_time(process_->pid());
  std::array<WantedMutex, 4> wanted_{};  // the sampler's alone
  std::atomic<bool> current_ = false;
  std::atomic<bool> has_leads_ = false;

  std::mutex mutex_;  // never held while the process is read
  Told told_;
  std::map<pid_t, LatestCall> latest_calls_;
  std::map<pid_t, std::vector<LockMention>> mentions_;
  std::vector<Mapping> mappings_;
  Leads leads_;

  // Used only inside calls that `hazard_` guards.
  ResourceMeter meter_;
  FreshReadings fresh_;  // and by the reading of the setup, after one has returned
  ObjectFinder objects_;
  MutexFinder mutexes_;
  LockHunt hunt_;
  std::vector<uint64_t> sought_locks_;
  int hunts_ = 0;
  ForkFinder forks_;
  CallLog calls_;
  Disposition disposition_;
  std::optional<Nanos> sigterm_since_;
  Nanos next_usage_{};
  Nanos next_limits_{};
  Highs memory_{128 << 10, 2};
  Highs descriptors_{1, 4};
  Highs threads_{1, 4};
  Highs mapped_{512 << 10, 4};

  CensusTaker census_;  // used only inside calls that the hazard of the surroundings guards

  // The reading thread's own.
  FailureTrace failures_;
  ChildConnects child_connects_{process_->pid()};
  Instant last_census_ = Clock::now();
  Instant next_census_ = last_census_ + std::chrono::milliseconds(250);
  Nanos cpu_time_at_census_ = first_cpu_time_.value_or(Nanos{});
  std::optional<Nanos> latest_cpu_time_ = first_cpu_time_;
  bool has_timed_waits_ = false;
  bool has_peers_ = false;
  std::string title_;

  Hazard hazard_{kPatience};
  Hazard environment_hazard_{kPatience};
  std::atomic<bool> environment_read_ = false;
  std::string temp_folder_ = "/tmp";
  Instant next_setup_{};
  Nanos setup_rest_ = std::chrono::milliseconds(100);
};

}  // namespace hotstack
