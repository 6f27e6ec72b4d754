#pragma once

#include <optional>

#include "unwind/step.h"

namespace hotstack {

// A frame as its function has built it so far, by distances from the stack pointer.
struct BuiltFrame {
  uint64_t size = 0;
  std::optional<uint64_t> link_slot;  // without it, the register still has the return address
  std::optional<uint64_t> fp_slot;
  std::optional<uint64_t> fp;  // where it has pointed the frame pointer
};

// By following the code from `entry`. Nothing if that does not lead to `frame` with a known size.
std::optional<BuiltFrame> frame_built_from(Address entry, const RawFrame& frame, CodeMap& code);

// The code that a call of `target` runs first: beyond the stub, if it is one.
Address entry_behind(Address target, CodeMap& code);

// The frame to which the frame pointer and return address at `record` belong, one step further out.
// Nothing unless they look sound. Its stack pointer is exact only if it has a table.
std::optional<RawFrame> caller_by_record(Address record, Found found, CodeMap& code,
                                         StackReader& stack);

}  // namespace hotstack
