// Hardware breakpoints, as perf events. They change nothing in the target and stop no thread, and
// the kernel takes them away with their descriptors.
#pragma once

#include <sys/types.h>

#include <memory>
#include <span>
#include <string>
#include <vector>

#include "capture/snapshot.h"
#include "os/fd.h"

namespace hotstack {

// Every processor has that many for a thread.
inline constexpr size_t kMostBreakpoints = 4;

struct Breakpoint {
  Address address;
  uint8_t watched = 0;  // 1, 2, 4 or 8 aligned bytes, for writes; 0 for the instruction there

  bool operator==(const Breakpoint&) const = default;
};

// The fewest that cover `range` and nothing else, but no more than one too many.
std::vector<Breakpoint> watchpoints_over(AddressRange range);

struct BreakpointHit {
  uint64_t event = 0;  // see BreakpointSet::first_event
  pid_t pid = 0;
  pid_t tid = 0;
  Snapshot snapshot;
};

// Where the kernel writes the hits of any number of threads: a ring for each CPU. An event that new
// threads inherit can have no other kind of ring.
class HitRings {
 public:
  struct Shape {
    size_t memory = 0;        // for all rings; less is taken if that cannot be locked
    uint32_t stack = 0;       // the bytes to copy at a hit; likewise
    uint32_t wake_after = 1;  // hits
  };
  // What one CPU has seen since the last `drain`.
  struct Batch {
    std::vector<BreakpointHit> hits;
    uint64_t repeats = 0;   // records of a hit that another breakpoint has reported too
    uint64_t lost = 0;      // records for which there was no room
    uint64_t switches = 0;  // of a thread with breakpoints onto the CPU
  };

  static Result<std::unique_ptr<HitRings>> open(Shape shape);
  HitRings(const HitRings&) = delete;
  ~HitRings();

  size_t size() const { return rings_.size(); }
  // It can be read when there are hits.
  int fd(size_t ring) const { return rings_[ring].owner.get(); }
  Batch drain(size_t ring);

 private:
  friend class BreakpointSet;

  struct Ring {
    int cpu = 0;
    Fd owner;
    char* memory = nullptr;  // a page of control fields, and then the records
    BreakpointHit latest;    // without its stack
  };

  HitRings() = default;
  bool map(size_t ring_size);
  void unmap();

  Shape shape_;
  std::vector<Ring> rings_;
  size_t ring_size_ = 0;
};

// The same breakpoints in some threads, and in all that those start from then on. They begin
// switched off, and end when their thread execs.
class BreakpointSet {
 public:
  enum class Heirs : uint8_t { none, threads, threads_and_processes };

  BreakpointSet(std::shared_ptr<const HitRings> rings, std::vector<Breakpoint> breakpoints,
                Heirs heirs)
      : rings_(std::move(rings)), breakpoints_(std::move(breakpoints)), heirs_(heirs) {}

  // The code is 0 on success. It waits for an exec to finish.
  Errno add(pid_t tid);
  void turn(bool on) const;
  // The records that the kernel has written, or had no room for.
  uint64_t read_count() const;

  const std::vector<Breakpoint>& breakpoints() const { return breakpoints_; }
  bool empty() const { return events_.empty(); }
  size_t descriptors_for(size_t threads) const {
    return threads * rings_->size() * breakpoints_.size();
  }
  // The kernel numbers events in rising order, and an inherited one reports its origin's number.
  uint64_t first_event() const { return first_event_; }

 private:
  std::shared_ptr<const HitRings> rings_;
  std::vector<Breakpoint> breakpoints_;
  Heirs heirs_;
  std::vector<Fd> events_;
  uint64_t first_event_ = 0;
  bool sees_kernel_ = true;
  bool old_kernel_ = false;
};

// What breakpoints cost a thread. In a virtual machine that is many times more than on bare metal.
struct BreakpointCosts {
  Nanos hit{};
  Nanos context_switch{};  // for each breakpoint, hit or not
};
// Tries one on the calling thread. ENODEV if it is accepted, and never hit.
Result<BreakpointCosts> measure_breakpoints();

// Has the kernel send `signal` to `pid` whenever that reaches `address`, while the result is open.
Result<Fd> signal_at(pid_t pid, Address address, int signal);

// Why breakpoints could not be had, and what to do.
std::string explain_breakpoint_failure(Errno error);

}  // namespace hotstack
