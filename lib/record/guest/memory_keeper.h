#pragma once

#include <sys/types.h>

#include <optional>

#include "os/clock.h"
#include "record/guest/share.h"
#include "record/protocol/outbox.h"

namespace hotstack {

// Sets up the worker's heap, stacks and descriptors: for speed, or for thrift where memory is
// short. Call it after the command has started, and before the first thread of the sampling.
void shape_worker(const Share& share, size_t targets);

// Keeps the front and the worker within their share of memory, and within `ulimit -v`. They also
// never hold more than the cgroup has left, so they give way to a target that grows. It belongs to
// the worker's main thread.
class MemoryKeeper {
 public:
  enum class Verdict { go_on, drop_caches, end_sampling };

  MemoryKeeper(const Share& share, pid_t front, bool unattended, Outbox& outbox);

  // Sets what `may_spend_memory` goes by, and warns of what was left out. Call it every round.
  Verdict check();
  // Only the warnings.
  void report_losses();
  // The rounds should be short.
  bool pressed() const { return pressed_; }

 private:
  Verdict weigh(uint64_t addresses);

  const Share& share_;
  const pid_t front_;
  const bool unattended_;
  Outbox& outbox_;
  const uint64_t front_at_start_;
  Instant next_check_{};
  std::optional<Instant> over_since_;
  bool pressed_ = false;
  bool bound_by_cgroup_ = false;
  bool told_of_denial_ = false;
  bool told_of_shortage_ = false;
};

}  // namespace hotstack
