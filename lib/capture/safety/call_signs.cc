#include "capture/safety/call_signs.h"

#include <algorithm>
#include <climits>
#include <utility>

namespace hotstack {
namespace {

constexpr Nanos kMemory = std::chrono::seconds(10);
constexpr Nanos kTimeOfPageFault = std::chrono::microseconds(2);
// A thread that often waits in cuttable calls would have been seen in one by then.
constexpr uint64_t kTellingSleeps = 16;

ProcIo::Transfers operator-(const ProcIo::Transfers& after, const ProcIo::Transfers& before) {
  if (after.calls < before.calls || after.bytes < before.bytes) return {};
  return {after.calls - before.calls, after.bytes - before.bytes};
}

// Whether they moved more than PIPE_BUF each, on average.
bool were_large(const ProcIo::Transfers& transfers) {
  return transfers.calls > 0 && transfers.bytes > transfers.calls * PIPE_BUF;
}

}  // namespace

void CallSigns::note(const ThreadCounters& counters, Instant now) {
  const ThreadCounters before = std::exchange(latest_, counters);
  if (!watched_since_) {
    watched_since_ = now;
    timed_ = counters;
    return;
  }
  if (before.io && counters.io) {
    const ProcIo::Transfers read = counters.io->read - before.io->read;
    ProcIo::Transfers written = counters.io->written - before.io->written;
    if (were_large(read)) large_reads_ = now;
    // sendfile and copy_file_range count as both a read and a write.
    if (were_large(read) && read.bytes == written.bytes) copies_ = now;
    written.bytes -=
        std::min(written.bytes, counters.io->bytes_for_disks - before.io->bytes_for_disks);
    if (were_large(written)) large_writes_ = now;
  } else {
    large_reads_ = large_writes_ = copies_ = now;
  }
  has_computed_ |= counters.user_time > before.user_time;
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
  // It may have waited for a CPU all the while, in the middle of a call.
  const bool has_shown_itself = has_computed_ || kernel_time_ || harmless_sleeps_ > 0;
  if (!has_shown_itself && descriptors.blocking_output) return Signs::too_early;

  // A transfer through a stream is cut only when it has to wait. Calls on sockets are not counted
  // as reads or writes, nor is a call that has yet to end. Those show only as kernel time.
  const bool uncounted = recent(kernel_time_) && harmless_sleeps_ < kTellingSleeps;
  const bool waits_in_transfers =
      recent(sleep_) && (((recent(large_writes_) || uncounted) && descriptors.blocking_output) ||
                         (uncounted && descriptors.blocking_socket));
  const bool copies_in_kernel =
      recent(kernel_time_) && (recent(copies_) || (recent(large_reads_) && descriptors.generator));
  const bool event_loop = waits_for_events_ && descriptors.nonblocking_socket;
  if (!event_loop && (waits_in_transfers || copies_in_kernel)) return Signs::cuttable_calls;
  return recent(sleep_) ? Signs::harmless_calls : Signs::never_sleeps;
}

}  // namespace hotstack
