// What the steppers that have no table share.
#pragma once

#include <optional>

#include "unwind/step.h"

namespace hotstack {

// Without a table, no return address is looked for further up than this.
inline constexpr uint64_t kLargestSearchedFrame = 1 << 20;

// Whether `address` is the code to which the kernel makes a signal handler return.
bool is_signal_return(Address address, CodeMap& code);
// Whether the frame is at that code, or on its way through it.
bool returns_from_signal(const RawFrame& frame, CodeMap& code);
// Whether a function can return to `word`: it follows a call, or ends a signal handler.
bool is_return_address(std::optional<uint64_t> word, CodeMap& code);
// The same, or any address in generated code: an interpreter pushes its return address and jumps.
bool may_be_return_address(std::optional<uint64_t> word, CodeMap& code);

// A frame that waits for a call to return. Of its other registers only `fp` is known.
RawFrame frame_at(Address return_address, Address sp, std::optional<uint64_t> fp, Found found);
// The same for the word in `slot`, which is the top of the frame that returns.
RawFrame caller_at(Address slot, std::optional<uint64_t> fp, Found found, StackReader& stack);

// The slot of the return address, if the frame pointer points at a frame of this stack. That may
// be the frame of some caller, and not this one's.
std::optional<Address> slot_by_frame_pointer(const RawFrame& frame, CodeMap& code,
                                             StackReader& stack);

}  // namespace hotstack
