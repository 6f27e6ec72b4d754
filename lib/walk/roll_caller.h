#pragma once

#include <functional>
#include <map>
#include <span>
#include <unordered_map>

#include "walk/events.h"
#include "walk/walk_context.h"

namespace hotstack {

// Asks the runtimes of one process what its threads wait for and which tasks it has, and remembers
// enough to tell the next time what has lasted.
class RollCaller {
 public:
  struct Attendee {
    pid_t tid = 0;
    KernelCall call;    // in which it sleeps, or has slept of late
    uint64_t turn = 0;  // it changes when the thread is seen to have run
  };

  // Further tasks are left out.
  static constexpr size_t kMostTasks = 1'000'000;

  // `has_run` tells whether a thread has run since its latest sample. If one that waits for a lock
  // has, `pause` comes between the two readings.
  message::RollSeen call(WalkedProcess& process, std::span<const Attendee> threads,
                         const std::function<bool(pid_t)>& has_run, Nanos now, Nanos pause);

  // If it is set, and values are wanted, those of some tasks of each group are reported.
  struct TaskValues {
    uint32_t process = 0;      // in messages
    bool stand_still = false;  // as in a core
  };
  std::optional<TaskValues> task_values;

 private:
  class Grouper;
  struct Stay {
    size_t mark = 0;  // of where it was
    Nanos since{};
  };

  std::map<pid_t, std::pair<ThreadWait, uint64_t>> waits_;  // with the thread's turn
  std::unordered_map<uint64_t, Stay> stays_;                // by the id of a task
};

}  // namespace hotstack
