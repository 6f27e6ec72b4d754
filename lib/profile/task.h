// What a language's runtime tells of waits, and of the tasks that it runs on its threads.
#pragma once

#include <sys/types.h>

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "os/clock.h"
#include "profile/stack_table.h"

namespace hotstack {

enum class Awaited : uint8_t {
  nothing,  // it runs, or could
  lock,
  condition,  // any that another thread or task ends by a signal: a channel, a queue, an event
  end,        // of the holders
  descriptor,
  timer,
  child,  // a process, for whose SIGCHLD the runtime waits
};

// The command has left its output open in another process.
inline constexpr std::string_view kForOutputOfEnded =
    "for the rest of the output of a command that has ended";

struct RuntimeWait {
  Awaited kind = Awaited::nothing;
  // Of a lock, its name: `books_mu`, `the monitor of a Bank (0x7ff8)`, `the GIL`. Else words that
  // follow "waits": `to receive from a channel`. An `end` needs none, or has when: `at its exit`.
  std::string what;
  uint64_t address = 0;  // of what it waits on; the same for all who wait on that
  // Who has the lock, has to end, or could end the wait. A thread waits for threads, which a
  // runtime gives by their ids in the process's own pid namespace, and a task for tasks.
  std::vector<uint64_t> holders;
  bool inferred = false;  // from signs, where the runtime records no holder
  bool timed = false;
  bool owed = false;  // of a condition: no idle program waits so, as for a connection from a pool
  int fd = -1;
  std::string shared_as;  // of a lock that other processes have too: the key of a SharedLock
  // One that `holders` cannot name: for a thread `virtual thread 31`, or one that has ended.
  std::string other_holder;

  bool operator==(const RuntimeWait&) const = default;
};

// A lock that processes share, and that a thread of this one holds.
struct SharedLock {
  std::string key;  // the same in all of them
  uint64_t holder = 0;

  bool operator==(const SharedLock&) const = default;
};

// Every roll call from `since` on has found a thread in this wait. The holders have hotstack's ids.
struct ThreadWait {
  pid_t tid = 0;
  Nanos since{};
  bool restless = false;  // it has woken meanwhile, if only to look again
  RuntimeWait wait;

  bool operator==(const ThreadWait&) const = default;
};

// Goroutines, coroutines or virtual threads that were alike at the latest roll call.
struct TaskGroup {
  std::string name;  // may be empty
  std::vector<uint64_t> ids;
  StackId stack{};
  StackId origin{};  // where they were created; may have no frames
  RuntimeWait wait;
  Nanos since{};           // none of them has run from then on
  bool on_thread = false;  // so that the samples of that thread stand for them

  bool operator==(const TaskGroup&) const = default;
};

// The heap that a runtime collects.
struct HeapUse {
  uint64_t used = 0;
  uint64_t most = 0;  // 0 for no limit

  bool operator==(const HeapUse&) const = default;
};

struct TaskCount {
  Nanos time{};
  uint64_t count = 0;

  bool operator==(const TaskCount&) const = default;
};

// What the runtimes of a process told when they were last asked.
struct RollCall {
  std::vector<ThreadWait> waits;
  std::string noun;  // what users call a task: `goroutine`
  std::vector<TaskGroup> tasks;
  std::vector<TaskCount> counts;  // of every roll call, in time order
  HeapUse heap;
  std::vector<SharedLock> shared_locks;

  bool operator==(const RollCall&) const = default;
};

}  // namespace hotstack
