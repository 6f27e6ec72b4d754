// What a snapshot tells besides its stack.
#pragma once

#include <optional>
#include <span>
#include <vector>

#include "arch/kernel_interface.h"
#include "capture/snapshot.h"
#include "profile/process_facts.h"
#include "unwind/code_map.h"
#include "unwind/raw_frame.h"

namespace hotstack {

// A system call that a running thread is in, or has just left.
struct CallAtHand {
  KernelCall call;
  std::optional<int64_t> result;
};
std::optional<CallAtHand> call_at_hand(const Snapshot& snapshot, std::span<const RawFrame> frames,
                                       CodeMap& code);

// Whether `frames[index]` is the code through which a signal handler returns.
bool is_signal_frame(std::span<const RawFrame> frames, size_t index, CodeMap& code);
// The fault whose handler the thread is in, if any.
std::optional<MachineFault> handled_fault(const Snapshot& snapshot,
                                          std::span<const RawFrame> frames, CodeMap& code);

// Those of `locks` that the thread may hold. Their `tid` is left unset.
std::vector<LockMention> find_mentions(const Snapshot& snapshot, std::span<const RawFrame> frames,
                                       CodeMap& code, std::span<const uint64_t> locks);

}  // namespace hotstack
