#pragma once

#include <vector>

#include "capture/copy_plan.h"
#include "capture/snapshot.h"
#include "record/address_space.h"
#include "record/messages.h"
#include "record/places.h"

namespace hotstack {

struct StackWalk {
  message::Sample sample;  // its stack, end, state and call
  // Another snapshot, by the plan as it is now, would do better.
  bool lacked_memory = false;
  bool doubted_code = false;
};

// Turns a snapshot into places, and teaches `plan` what the next one should hold.
StackWalk walk_stack(const Snapshot& snapshot, pid_t tid, size_t max_depth, AddressSpace& space,
                     Places& places, CopyPlan& plan);

}  // namespace hotstack
