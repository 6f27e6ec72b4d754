#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "capture/ptrace/station.h"
#include "capture/ptrace/tracee.h"

namespace hotstack {

// What a station's holder does about one Stop, from the moment at which it wakes on the thread's
// CPU. A thread that was running there is then preempted, and stays as it is while the holder and
// its reader have the CPU: so what its kernel stack shows still holds when it is stopped.
class Attempt {
 public:
  // Long enough for the target to be back in its own code.
  static constexpr Nanos kNap = std::chrono::microseconds(60);
  // For jobs during which nothing is held.
  static constexpr Nanos kLongestRead = std::chrono::milliseconds(100);

  Attempt(std::shared_ptr<Stop> stop, StationReader& reader, StationBoard& board)
      : stop_(std::move(stop)), answer_(stop_->answer), reader_(reader), board_(board) {}

  // Fills in the answer. False if the holder has to exit to get rid of its tracee.
  bool make();

 private:
  bool read_if_asleep();
  std::optional<Position> locate(const ProcStat& stat);
  bool has_not_run() const;
  bool ran_at_tick() const;
  bool was_only_woken() const;
  bool copy_stack(Snapshot& snapshot);
  Snapshot kernel_side() const;

  void read_context_switch();
  bool listen(const ProcStat& stat);
  bool stop_thread(const ProcStat& stat);
  template <class Attachment>
  bool stop_and_copy(Attachment& tracee, const ProcStat& stat);
  template <class Attachment>
  void finish_call(Attachment& tracee, const StoppedThread& stopped);
  Precautions precautions(const ProcStat& stat) const;

  const std::shared_ptr<Stop> stop_;
  StopAnswer& answer_;
  StationReader& reader_;
  StationBoard& board_;
  const Instant woke_ = Clock::now();
  std::optional<Schedstat> preempted_;  // as of the reading of `kernel_functions_`
  std::vector<std::string> kernel_functions_;
};

}  // namespace hotstack
