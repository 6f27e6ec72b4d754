// What a pending signal does to each system call, and how that can be undone. A ptrace stop is one
// as far as the call can tell.
#pragma once

#include <array>
#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "arch/address.h"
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
enum class Repair : uint8_t {
  none,
  restart,  // make it again as it was
  resume,   // make the calls of `rest_of`, and add up the results
};
Repair repair_for(const KernelCall& call, int64_t result, const DescriptorLookup& descriptor);

// Whether it is one of the few that have no repair, and whose result does not show if it was cut.
bool may_be_short_for_good(const KernelCall& call, int64_t result,
                           const DescriptorLookup& descriptor);

struct CallPart {
  std::array<uint64_t, 6> arguments{};
  uint64_t size = 0;          // its result, if it is whole
  std::optional<int> number;  // of the system call, unless it is the one that was cut
};
// What is left of a call that can be resumed, once `done` bytes have gone. The target's memory must
// stay as it is, so the rest of a vector's element takes a call of its own. Nothing for a message
// whose ancillary data or flags may bear on all of it.
std::optional<std::vector<CallPart>> rest_of(
    const KernelCall& call, uint64_t done,
    const std::function<std::string(AddressRange)>& read_memory);

}  // namespace hotstack
