#pragma once

#include <array>
#include <atomic>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <vector>

#include "facts/forks.h"
#include "facts/mutexes.h"
#include "facts/objects.h"
#include "facts/resources.h"
#include "facts/setup_reader.h"
#include "profile/process_facts.h"

namespace hotstack {

// Gathers the facts of one process. The sampler says what it saw, which costs it next to nothing;
// another thread then looks into that. A thread that goes on sleeping costs neither of them
// anything.
class ProcessWatch : public std::enable_shared_from_this<ProcessWatch> {
 public:
  // Times count from `start`.
  ProcessWatch(std::shared_ptr<ProcessAccess> process, Instant start)
      : process_(std::move(process)), start_(start) {}

  // For the sampler, each time that it has read a thread anew.
  void saw(pid_t tid, ThreadState state, const KernelCall& call);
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
  bool memory_is_rising() const { return highs_ >= 2; }

  // A routine reading of a process with very many threads may leave out its usage.
  enum class Depth { routine, whole };
  // For one other thread, a WatchedThread: what `ProcessFacts::update` takes. Nothing if the
  // process is gone, or an earlier reading is stuck in it.
  std::optional<ProcessFacts> read_facts(Depth kind);
  // After a reading, from the same thread. Nothing, most of the time: a setup seldom changes.
  std::optional<SeenSetup> read_setup(SetupReader& reader);
  // Whether another reading would tell more, even with nothing more from the sampler.
  bool unsettled() const { return !hazard_.stuck() && mutexes_.unsettled(); }

 private:
  struct WantedMutex {
    uint64_t address = 0;
    Instant until;
  };
  static constexpr Nanos kPatience = std::chrono::milliseconds(200);

  std::optional<ProcessFacts> inspect(Depth kind);
  bool read_usage(Nanos now, ProcessFacts& facts);
  void follow_memory(const Usage& usage);

  const std::shared_ptr<ProcessAccess> process_;
  const Instant start_;

  std::array<WantedMutex, 4> wanted_{};  // the sampler's alone

  std::mutex mutex_;  // never held while the process is read
  std::map<pid_t, SeenWait> seen_;
  std::vector<MutexHold> holds_;
  std::vector<Mapping> mappings_;

  // Used only inside calls that `hazard_` guards.
  ResourceMeter meter_;
  FreshReadings fresh_;  // and by the reading of the setup, after one has returned
  ObjectFinder objects_;
  MutexFinder mutexes_;
  ForkFinder forks_;
  Nanos next_usage_{};
  Nanos next_limits_{};
  std::optional<Usage> high_;
  std::atomic<int> highs_ = 0;
  Hazard hazard_{kPatience};

  Hazard environment_hazard_{kPatience};
  std::atomic<bool> environment_read_ = false;
  std::string temp_folder_ = "/tmp";
  Instant next_setup_{};
  Nanos setup_rest_ = std::chrono::milliseconds(100);
};

}  // namespace hotstack
