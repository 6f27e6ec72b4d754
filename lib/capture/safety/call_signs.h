#pragma once

#include <cstdint>
#include <optional>

#include "capture/safety/descriptors.h"
#include "capture/safety/method.h"
#include "os/clock.h"
#include "os/proc/proc_text.h"

namespace hotstack {

// What a thread has done since its birth.
struct ThreadCounters {
  std::optional<ProcIo> io;  // not every kernel counts it
  uint64_t sleeps = 0;       // without those that were our own stops
  Nanos user_time{};
  Nanos system_time{};
  uint64_t page_faults = 0;
};

// Judges from outside whether a thread makes system calls that a stop could cut short. It cannot
// foresee the first such call of a thread, so it is for when there is nothing better.
class CallSigns {
 public:
  // The shortest watch that allows a judgement.
  static constexpr Nanos kWatch = std::chrono::milliseconds(50);

  void note(const ThreadCounters& counters, Instant now);
  void saw_asleep(bool in_cuttable_call, Instant now);
  void saw_in_kernel(Instant now) { kernel_time_ = now; }
  void saw_event_wait() { waits_for_events_ = true; }
  // A stop has met a cuttable call, so the counters do not tell for this thread.
  void misjudged() { misjudged_ = true; }

  Signs judge(const DescriptorKinds& descriptors, Instant now) const;

 private:
  std::optional<Instant> watched_since_;
  ThreadCounters latest_;
  ThreadCounters timed_;  // when its share of kernel time was last worked out
  // When each was last seen.
  std::optional<Instant> large_reads_;
  std::optional<Instant> large_writes_;  // other than to a disk
  std::optional<Instant> copies_;
  std::optional<Instant> sleep_;
  std::optional<Instant> kernel_time_;
  std::optional<Instant> cuttable_call_;
  uint64_t harmless_sleeps_ = 0;  // that were seen
  bool has_computed_ = false;
  bool waits_for_events_ = false;
  bool misjudged_ = false;
};

}  // namespace hotstack
