#pragma once

#include <sys/types.h>

#include <memory>
#include <optional>
#include <set>
#include <string>

#include "capture/perf/tracepoint.h"
#include "capture/snapshot.h"
#include "os/fd.h"

struct perf_event_attr;

namespace hotstack {

// Snapshots of one thread that the kernel takes by itself, at some event. The thread is never
// stopped, and may be anywhere in the kernel. Each overwrites the one before the last.
class PerfStream {
 public:
  // The thread pays for the whole size, however little of its stack is in use.
  static constexpr uint32_t kSmallestStack = 8 << 10;
  static constexpr uint32_t kLargestStack = 63 << 10;  // a record's size has 16 bits

  // Whenever the thread has used another `period` of CPU time.
  static Result<std::unique_ptr<PerfStream>> on_timer(pid_t tid, Nanos period, uint32_t stack_size);
  // At every `every`th page fault.
  static Result<std::unique_ptr<PerfStream>> on_faults(pid_t tid, uint64_t every);
  // Only the registers, whenever the thread leaves a CPU. That is always in the kernel.
  static Result<std::unique_ptr<PerfStream>> on_context_switches(pid_t tid);
  // At the end of each system call that passes `filter`, in the kernel's language for tracepoints.
  // The snapshots have their call, and a little of the stack. It takes root, as a rule.
  static Result<std::unique_ptr<PerfStream>> on_call_ends(pid_t tid, const std::string& filter);
  // The same with enough of the stack to unwind. Each costs the thread about 10 µs, so it stops at
  // `most`.
  static Result<std::unique_ptr<PerfStream>> on_first_call_ends(pid_t tid,
                                                                const std::string& filter,
                                                                int most);
  // As `on_call_ends` for any tracepoint, on one CPU, also in the threads and processes that it
  // starts.
  static Result<std::unique_ptr<PerfStream>> on_descendants(pid_t tid, int cpu,
                                                            const Tracepoint& tracepoint,
                                                            const std::string& filter);
  // At the start of every system call, with no stack.
  static Result<std::unique_ptr<PerfStream>> on_call_starts(pid_t tid);
  // At the start of each call of one kind, with the path that it is given. Only new kernels copy
  // that.
  static Result<std::unique_ptr<PerfStream>> on_paths_of(pid_t tid, const std::string& syscall);
  // Just after each write to the byte at `address`, by a hardware breakpoint. Each costs the thread
  // about 20 µs, so it stops counting at `most`.
  static Result<std::unique_ptr<PerfStream>> on_writes(pid_t tid, Address address, int most);

  PerfStream(const PerfStream&) = delete;
  ~PerfStream();

  // From any thread.
  std::optional<Snapshot> newest() const;
  // The kernel takes an event off a thread that begins to exit, or execs a setuid program.
  bool ended() const;
  // The newest, unless an earlier call has returned it.
  std::optional<Snapshot> take();
  // The same for all the calls that the ring still has, oldest first.
  struct TracedCall {
    Snapshot snapshot;
    std::string path;
    pid_t pid = 0;
    std::string record;  // the tracepoint's own
  };
  std::vector<TracedCall> take_all();
  // For page faults: where that of the latest `take` was.
  Address address_at_snapshot() const { return extras_.address; }
  // For a timer: the CPU time that it has counted, at the latest `take` that had a snapshot and
  // now. The second costs the thread an interrupt.
  Nanos counted_at_snapshot() const { return Nanos(extras_.count); }
  Nanos read_counted() const { return Nanos(read_count()); }
  uint64_t read_count() const;
  void set_period(Nanos period) const;

  // Without CAP_PERFMON, as a rule, there are no snapshots while the thread is in the kernel.
  bool sees_kernel() const { return sees_kernel_; }

 private:
  struct Extras {
    uint64_t count = 0;
    Address address;
    std::string text;
    pid_t pid = 0;
    std::string record;
  };

  PerfStream() = default;
  static Result<std::unique_ptr<PerfStream>> open(pid_t tid, perf_event_attr attributes,
                                                  uint32_t stack_size, size_t records = 2,
                                                  int cpu = -1);

  static Result<std::unique_ptr<PerfStream>> on_tracepoint(pid_t tid, const Tracepoint& tracepoint,
                                                           const std::string& filter,
                                                           uint32_t stack_size, int cpu = -1,
                                                           int most = 0);

  static Result<std::unique_ptr<PerfStream>> on_entry_tracepoint(pid_t tid,
                                                                 const Tracepoint& tracepoint);

  Snapshot parse(std::string_view record, Extras& extras) const;
  std::string newest_record() const;
  std::string copy_out(uint64_t position, size_t size) const;
  uint64_t head() const;

  Fd event_;
  char* ring_ = nullptr;  // a page of control fields, and then the records
  size_t records_size_ = 0;
  uint64_t taken_at_ = 0;  // `head` at the latest `take`
  Extras extras_;          // likewise
  uint64_t sample_type_ = 0;
  size_t text_field_ = 0;  // where a tracepoint's record says where its string is
  bool at_call_starts_ = false;
  bool sees_kernel_ = false;
};

// Those that are online. A container may be told of fewer than it is given.
std::set<int> cpus_for_rings();
// Why perf events could not be opened.
std::string explain_perf_failure(Errno error);
// Opens an event on the calling thread, and closes it. 0 if that works.
Errno try_perf_events();

}  // namespace hotstack
