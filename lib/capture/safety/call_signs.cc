#include "capture/safety/call_signs.h"

#include <climits>
#include <utility>

namespace hotstack {
namespace {

constexpr Nanos kMemory = std::chrono::seconds(10);
constexpr Nanos kTimeOfPageFault = std::chrono::microseconds(2);
// A thread that often waits in cuttable calls would have been seen in one by then.
constexpr uint64_t kTellingSleeps = 16;

// Whether the calls between two readings moved more than PIPE_BUF each, on average.
bool were_large(const ProcIo::Transfers& before, const ProcIo::Transfers& after) {
  return after.calls > before.calls &&
         after.bytes - before.bytes > (after.calls - before.calls) * PIPE_BUF;
}

}  // namespace

void CallSigns::note(const ThreadCounters& counters, Instant now) {
  const ThreadCounters before = std::exchange(latest_, counters);
  if (!watched_since_) {
    watched_since_ = now;
    timed_ = counters;
    return;
  }
  const bool counted = before.io && counters.io;
  if (!counted || were_large(before.io->read, counters.io->read)) large_reads_ = now;
  if (!counted || were_large(before.io->written, counters.io->written)) large_writes_ = now;
  if (counters.sleeps > before.sleeps) sleep_ = now;

  // The kernel counts these in steps of 10 ms, and a single step may be an interrupt's.
  const Nanos system = counters.system_time - timed_.system_time;
  const Nanos total = system + counters.user_time - timed_.user_time;
  const auto faults = static_cast<int64_t>(counters.page_faults - timed_.page_faults);
  if (system - faults * kTimeOfPageFault >= std::chrono::milliseconds(20)) kernel_time_ = now;
  if (total >= std::chrono::milliseconds(200) || total < Nanos{}) timed_ = counters;
}

void CallSigns::saw_asleep(bool in_cuttable_call, Instant now) {
  if (in_cuttable_call) cuttable_call_ = now;
  harmless_sleeps_ = in_cuttable_call ? 0 : harmless_sleeps_ + 1;
}

Signs CallSigns::judge(const DescriptorKinds& descriptors, Instant now) const {
  const auto recent = [now](std::optional<Instant> seen) { return seen && now - *seen < kMemory; };
  if (misjudged_ || recent(cuttable_call_)) return Signs::cuttable_calls;
  if (!watched_since_ || now - *watched_since_ < kWatch) return Signs::too_early;

  // A transfer through a stream is cut only when it has to wait. Calls on sockets are not counted
  // as reads or writes, and show only as kernel time.
  const bool waits_in_transfers =
      recent(sleep_) &&
      ((recent(large_writes_) && descriptors.blocking_output) ||
       (recent(kernel_time_) && descriptors.blocking_socket && harmless_sleeps_ < kTellingSleeps));
  // sendfile and copy_file_range count as both a read and a write.
  const bool copies_in_kernel = recent(large_reads_) && recent(kernel_time_) &&
                                (descriptors.generator || recent(large_writes_));
  const bool event_loop = waits_for_events_ && descriptors.nonblocking_socket;
  if (!event_loop && (waits_in_transfers || copies_in_kernel)) return Signs::cuttable_calls;
  return recent(sleep_) ? Signs::harmless_calls : Signs::never_sleeps;
}

}  // namespace hotstack
