#pragma once

#include "capture/copy_plan.h"
#include "capture/proc/thread_files.h"
#include "capture/snapshot.h"

namespace hotstack {

// What a thread that is off the CPU was found doing. It holds while `schedstat` stays the same.
struct Sleeper {
  Snapshot snapshot;
  Schedstat schedstat;
};

// A thread's `schedstat`, and the letter of the state that it had just afterwards.
struct RecentState {
  Schedstat schedstat;
  char state;
};

// Reads a thread without stopping it, since a stop makes some calls fail with EINTR. This works in
// states S, D and T, and under another tracer. If only the user's side cannot be read, the snapshot
// has no registers and says why. The error is EINTR if the thread ran meanwhile.
Result<Sleeper> read_sleeper(const ThreadFiles& thread, const CopyPlan& plan,
                             std::optional<RecentState> recent = std::nullopt);

// Copies what `plan` asks for, around the snapshot's stack pointer.
void copy_memory(const ThreadFiles& thread, const CopyPlan& plan, Snapshot& snapshot);

// The state that a letter of `stat` stands for.
ThreadState state_of(char letter);

}  // namespace hotstack
