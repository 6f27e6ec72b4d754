#pragma once

#include <memory>
#include <optional>

#include "record/sampler/context.h"

namespace hotstack {

// One thread's dealings with the stations. It has at most one Stop under way.
class StationSampling {
 public:
  StationSampling(ProcessContext& process, const ThreadFiles& files)
      : process_(process), files_(files) {}

  // For Situation.
  bool attachable(const ProcStat& stat, Instant now) const;
  bool provable(const ProcStat& stat) const;
  // Whether ptrace was refused for lack of rights.
  bool refused() const { return refused_; }

  // False if no station is free.
  bool order(const std::shared_ptr<Stop>& stop);
  // The sample has come in another way. A stop cannot be called off, but its snapshot is of no use.
  void abandon();
  const Stop* under_way() const { return order_ ? order_->stop.get() : nullptr; }
  bool awaited() const { return order_ && order_->awaited; }
  // Whether it is time to see why the answer has not come.
  bool is_due_for_check(Instant now);
  // Whether the thread has been interrupted, and uses CPU without stopping.
  bool loops_in_kernel(Nanos cpu_time);
  // Takes the stop if it is done, and accounts for its cost.
  std::shared_ptr<Stop> take_done();

  // After EPERM. Returns false if that was caused by a stop of our own.
  bool meet_refusal();

 private:
  struct Order {
    std::shared_ptr<Stop> stop;
    Instant next_check;
    bool awaited = true;
    std::optional<Nanos> cpu_when_interrupted;
  };

  ProcessContext& process_;
  const ThreadFiles& files_;
  std::optional<Order> order_;
  int unknown_stacks_ = 0;  // in a row
  int refusals_ = 0;        // likewise
  Nanos pause_{};           // after the latest of those
  Instant no_stop_until_{};
  bool refused_ = false;
};

}  // namespace hotstack
