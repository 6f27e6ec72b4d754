// What a pending signal does to each system call, and how that can be undone. A ptrace stop is one
// as far as the call can tell.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <optional>

#include "capture/safety/descriptors.h"
#include "profile/thread.h"

namespace hotstack {

using DescriptorLookup = std::function<Descriptor(int fd)>;

// Whether it fails with EINTR, although no handler runs. It has then done nothing, and can be made
// again. Some do so only on a socket that has a timeout.
bool may_fail_at_signal(const KernelCall& call);

// Whether it can end with part of its work done. `result` is that of a call that has returned, and
// nothing for one that is asleep.
bool can_be_cut(const KernelCall& call, std::optional<int64_t> result,
                const DescriptorLookup& descriptor);

// Whether a thread asleep in it would notice being woken by a signal that has no handler.
bool minds_being_woken(const KernelCall& call, const DescriptorLookup& descriptor);

// Whether it waits for any of several descriptors, as an event loop does.
bool is_event_wait(const KernelCall& call);

// How to finish a call that a stop has ended early.
struct Repair {
  enum class Kind : uint8_t {
    none,
    restart,  // make it again as it was
    resume,   // make it again for the rest, and add up the results
  };

  Kind kind = Kind::none;
  // For `resume`: the arguments that have to change.
  size_t count = 0;
  std::optional<size_t> buffer;
};
Repair repair_for(const KernelCall& call, int64_t result, const DescriptorLookup& descriptor);

}  // namespace hotstack
