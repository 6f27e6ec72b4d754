// What is known of a process besides its stacks. Times count from the start of the profile, and
// ids are those of hotstack's pid namespace.
#pragma once

#include <sys/types.h>

#include <cstdint>
#include <string>
#include <vector>

#include "os/clock.h"
#include "profile/channel.h"
#include "profile/setup.h"
#include "profile/task.h"

namespace hotstack {

// One reading of the counters whose change over time matters.
struct Usage {
  Nanos time{};
  uint64_t memory = 0;  // anonymous bytes, resident or swapped out; mapped files do not count
  // Totals of the cgroup that sets the CPU quota; 0 without one.
  uint64_t periods = 0;
  uint64_t throttled_periods = 0;
  uint64_t resident = 0;  // bytes, mapped files included
  uint64_t io = 0;        // the sum of its counters of bytes read and written
  Nanos cpu_time{};       // of all its threads, those that have ended too
  uint32_t open_files = 0;
  uint32_t threads = 0;
  uint64_t address_space = 0;

  bool operator==(const Usage&) const = default;

  // Mapped files, and anonymous pages that are not in use.
  uint64_t merely_mapped() const { return address_space > memory ? address_space - memory : 0; }
};

enum class Resource : uint8_t { open_files, threads, memory, address_space, cpu };

// A limit, at the time when its use came closest to it.
struct Limit {
  Resource resource = Resource::open_files;
  Nanos time{};
  uint64_t used = 0;   // a count, or bytes; 0 for `cpu`, which `Usage` follows
  uint64_t most = 0;   // for `cpu`, thousandths of a CPU
  std::string cgroup;  // the one that sets the limit; empty for a limit of the process itself

  bool operator==(const Limit&) const = default;
};

// The file, pipe or socket that a thread's system call was waiting for at `since` and at `until`.
struct WaitObject {
  pid_t tid = 0;
  std::string syscall;
  uint64_t argument = 0;  // the call's first
  Nanos since{};
  Nanos until{};
  ObjectKind kind = ObjectKind::file;
  std::string name;   // a path, `pipe:[71]` or `TCP 10.0.0.1:4000 to 10.0.0.2:5432`
  std::string mount;  // of a file: where its filesystem is mounted, and the type of that
  std::string filesystem;

  bool operator==(const WaitObject&) const = default;
};

// A thread that slept on a lock, without waking, from `since` to the latest reading of the process.
// All the waits of a process were in force at one moment, so a cycle among them is a deadlock.
// The lock says who has it: a mutex, a stream's lock, or a read-write lock.
struct MutexWait {
  pid_t tid = 0;
  uint64_t mutex = 0;  // its address
  Nanos since{};
  pid_t owner = 0;
  bool owner_gone = false;  // no thread has that id; `owner` is then as the target knows it
  bool timed = false;       // the wait ends by itself
  uint32_t readers = 0;     // of a read-write lock that has no `owner`
  uint32_t offset = 0;      // of `mutex`, which is the word slept on, in a read-write lock

  bool operator==(const MutexWait&) const = default;
};

// A thread that held a mutex, for which others waited, when it was sampled at `time`.
struct MutexHold {
  Nanos time{};
  uint64_t mutex = 0;
  pid_t tid = 0;

  bool operator==(const MutexHold&) const = default;
};

// A sign that a thread holds a lock which records no owner: its stack has the lock's address, or
// the code that it is in has used that.
struct LockMention {
  uint64_t lock = 0;
  pid_t tid = 0;
  uint32_t functions = 0;  // on its stack, whose code has

  bool operator==(const LockMention&) const = default;
};

// The global variable in which threads sleep on a futex.
struct FutexVariable {
  uint64_t address = 0;
  std::string name;  // `queue`, or for a part of a large one `queue+0x40`

  bool operator==(const FutexVariable&) const = default;
};

// Equal system calls of one thread, as far as they were seen; or equal faults that it survived.
struct CallTally {
  pid_t tid = 0;
  std::string syscall;  // empty for a fault
  // `ENOSPC`, `SIGSEGV`, kNoData or kSomeData; empty for calls that were seen before their end.
  std::string result;
  std::string object;  // the file or socket, or the fault's address; may be empty
  uint32_t count = 0;
  Nanos since{};
  Nanos until{};
  Nanos interval{};          // from one to the next, if successive ones were seen
  bool by_children = false;  // of the thread; each has made one of the calls

  static constexpr std::string_view kNoData = "EOF";
  static constexpr std::string_view kSomeData = "data";
  // Of an `open` that only reads a lock file whose creation has failed.
  static constexpr std::string_view kInspected = "inspected";
  static constexpr std::string_view kTimedWait = "timed";  // on a futex, while the thread still ran
  // The `result` of this call is how a child has ended: `SIGSEGV` or `status 2`.
  static constexpr std::string_view kChildEnded = "wait4";

  bool operator==(const CallTally&) const = default;
};

// Of the process as a whole, at the latest reading.
struct Disposition {
  bool forked = false;  // and has not called exec since
  bool catches_interrupt = false;
  bool catches_others = false;  // of the signals that ask for something, such as SIGTERM
  bool asleep = false;          // no thread has run since before its latest sample
  bool calls_unseen = false;    // a trace of its failing calls was refused
  bool leaves_sigterm = false;  // one has been pending for some readings, so all threads block it

  bool operator==(const Disposition&) const = default;
};

// How the thread that forked a child was waiting.
enum class ForkWait : uint8_t {
  vfork,      // the kernel holds it until the child calls exec or exits
  exec_pipe,  // it reads a pipe that the child's exec would close
  other,      // it reads some other pipe or socket
};

// What such a child was doing, for a profile that has no samples of it.
struct ForkChild {
  Nanos age{};  // at the latest reading
  Nanos user_time{};
  Nanos system_time{};
  // When it was last seen asleep.
  std::string syscall;
  std::vector<std::string> kernel_stack;  // innermost first
  // `close` has given its descriptor up, so there this is what the parent has under that number.
  WaitObject object;

  bool operator==(const ForkChild&) const = default;
};

// A child that had not called exec from `since` to the latest reading, while the thread that forked
// it slept. The process is the parent or the child.
struct PendingFork {
  pid_t child = 0;
  pid_t parent = 0;
  pid_t parent_tid = 0;
  Nanos since{};
  Nanos until{};
  ForkWait wait = ForkWait::vfork;
  ForkChild seen;

  bool operator==(const PendingFork&) const = default;
};

struct Variable {
  std::string name;
  std::string value;

  bool operator==(const Variable&) const = default;
};

struct ProcessFacts {
  std::vector<Variable> environment;  // only those of a short allow-list
  std::vector<Usage> usage;           // in time order
  std::vector<Limit> limits;
  std::vector<WaitObject> objects;
  std::vector<MutexWait> mutex_waits;
  std::vector<MutexHold> mutex_holds;  // in time order
  std::vector<PendingFork> forks;
  std::vector<LockMention> lock_mentions;
  std::vector<FutexVariable> variables;  // named apart from the rest; `update` leaves them
  std::vector<CallTally> calls;
  DescriptorCensus census;
  Disposition disposition;
  std::string title;  // what `ps` shows, if the program has rewritten that
  Setup setup;        // read apart from the rest; `update` leaves it
  RollCall roll;      // likewise

  bool operator==(const ProcessFacts&) const = default;

  // Takes in what a later look at the process found. The lists stay bounded however long that
  // goes on: series are thinned out, and the oldest objects go.
  void update(const ProcessFacts& later);
  void update(RollCall later);
  void drop_before(Nanos time);
};

}  // namespace hotstack
