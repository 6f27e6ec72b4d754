#pragma once

#include <sys/types.h>

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "os/clock.h"
#include "profile/interned.h"
#include "profile/stack_table.h"

namespace hotstack {

enum class ThreadState : uint8_t {
  running,  // on a CPU, or ready for one
  sleeping,
  uninterruptible,  // D state
  stopped,          // by a signal
  traced,           // held by a debugger
  frozen,           // by its cgroup
  unknown,          // read from text that does not tell
};

std::string_view describe(ThreadState state);

inline bool is_waiting(ThreadState state) {
  return state != ThreadState::running && state != ThreadState::unknown;
}

enum class CallId : uint32_t {};

// What a thread was doing in the kernel. All empty for a thread that was in user code.
struct KernelCall {
  std::string syscall;                  // by name; empty outside a system call, as in a page fault
  std::array<uint64_t, 6> arguments{};  // zero unless the thread was waiting
  std::string wchan;                    // the kernel function in which it sleeps

  bool operator==(const KernelCall&) const = default;
  size_t hash() const {
    return hash_of(syscall, arguments[0], arguments[1], arguments[2], arguments[3], arguments[4],
                   arguments[5], wchan);
  }
};

enum class NoteId : uint32_t { none = UINT32_MAX };

// What a language runtime tells of a thread besides its stack.
struct Note {
  std::string activity;  // opens a paragraph of the report: "Holding the GIL"
  std::string detail;    // stands on a line of its own below it; may be empty
  std::string state;     // the runtime's name for a wait, for the heading of its stack: "BLOCKED"

  // `what` keeps other threads waiting: `the GIL`, `up a safepoint`.
  static Note holding(std::string_view what);
  // For an interpreter's global lock: `GIL`.
  static Note awaiting_turn(std::string_view lock);
  // What those were given; empty for any other note.
  std::string_view held() const;
  std::string_view awaited_turn() const;

  bool operator==(const Note&) const = default;
  size_t hash() const { return hash_of(activity, detail, state); }
};

// Successive samples of one thread that found the same thing.
struct Run {
  Nanos start{};   // of the first sample, since the start of the profile
  Nanos period{};  // the mean time from one sample to the next
  uint32_t count = 0;
  StackId stack{};
  CallId call{};
  ThreadState state = ThreadState::running;
  // What the thread used from the sample before this run up to the run's last one.
  Nanos cpu_time{};
  Nanos system_time{};  // the part in the kernel, which accounts it in steps of 10 ms
  uint32_t page_faults = 0;
  NoteId note = NoteId::none;
  // What `read`, `write` and their kin did. It is counted ten times a second, not for each sample.
  uint32_t io_calls = 0;
  uint64_t bytes_read = 0;
  uint64_t bytes_written = 0;
  uint64_t task = 0;  // the id of the goroutine or the like that it ran, if that is known

  bool operator==(const Run&) const = default;
  Nanos end() const { return start + period * count; }
};

// The stack of one page fault, which stands for the thread's faults since the one before; or of a
// system call that has made a descriptor or a thread.
struct GrowthSite {
  Nanos time{};
  StackId stack{};
  uint32_t faults = 0;
  // It is not the stack of the fault, but of the last write to a new word of the heap.
  bool kept = false;
  std::string syscall = {};
  int64_t result = 0;

  bool operator==(const GrowthSite&) const = default;
};

struct Thread {
  uint32_t process = 0;  // index in Profile::processes
  pid_t tid = 0;
  pid_t inner_tid = 0;  // in its own pid namespace; 0 if that is hotstack's
  std::string name;
  std::vector<Run> runs;                 // in time order
  std::vector<GrowthSite> growth_sites;  // only while its process grows
  std::optional<Nanos> last_ran;         // the time of the latest sample before which it had run
  std::string noun;  // set if it stands for a task (task_threads.h), and not saved

  bool operator==(const Thread&) const = default;

  // Adds `run` at the end, as part of the last one if it found the same and follows on from it.
  void append(const Run& run);
  uint64_t samples() const;
};

}  // namespace hotstack
