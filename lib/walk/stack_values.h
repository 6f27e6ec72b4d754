// The values of the variables in a stack's frames. The sampler's thread only notes where the frames
// are. Debug information, and whatever memory the snapshot lacks, are read on the namer's.
#pragma once

#include <functional>
#include <optional>
#include <span>
#include <vector>

#include "capture/snapshot.h"
#include "walk/events.h"
#include "walk/value_reader.h"
#include "walk/walk_context.h"

namespace hotstack {

// A frame of the machine's stack, or one that a language's runtime has put among those.
struct WalkedFrame {
  std::optional<uint32_t> place;  // none if it is not shown
  std::optional<RawFrame> raw;    // none if it is a runtime's
  std::optional<CallValues> of_runtime;
};

// Has `options.done` called with the values in `frames`, which a walk of `snapshot` has found.
void read_values(const Snapshot& snapshot, std::span<const WalkedFrame> frames, pid_t tid,
                 WalkedProcess& process, ValueOptions options);

// The same, for the profile. `whose` has all but its places.
void report_values(const Snapshot& snapshot, std::span<const WalkedFrame> frames, pid_t tid,
                   WalkedProcess& process, const message::ValuesSeen& whose,
                   std::function<bool()> stands_still);

}  // namespace hotstack
