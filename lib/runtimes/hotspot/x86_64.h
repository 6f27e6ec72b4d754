// What is known of the code that the JVM generates for this processor.
#pragma once

#include <array>
#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "arch/address.h"

namespace hotstack::hotspot {

inline constexpr uint64_t kWordSize = 8;

// The interpreter's registers, by DWARF number.
inline constexpr unsigned kScratchRegister = 0;    // rax: the return address, while arguments move
inline constexpr unsigned kMethodRegister = 3;     // rbx, on entry to a method
inline constexpr unsigned kSenderRegister = 13;    // r13: the caller's stack pointer, on entry
inline constexpr unsigned kBytecodeRegister = 13;  // and the current bytecode afterwards

// Those in which a native function keeps its values during a call.
inline constexpr auto kLastingRegisters = std::to_array<unsigned>({3, 12, 13, 14, 15});

// How far below its frame pointer an interpreted frame keeps things.
inline constexpr uint64_t kSenderSlot = 1 * kWordSize;
inline constexpr uint64_t kMethodSlot = 3 * kWordSize;
inline constexpr uint64_t kLocalsSlot = 7 * kWordSize;  // after version 8
// These are version 8's; Layout::interpreted_frame has those of the JVM at hand.
inline constexpr uint64_t kPoolCacheSlot = 5 * kWordSize;
inline constexpr uint64_t kBytecodeSlot = 7 * kWordSize;
inline constexpr uint64_t kFixedFrameSize = 8 * kWordSize;
// How far below its frame pointer call_stub keeps the JavaCallWrapper.
inline constexpr uint64_t kCallWrapperSlot = 6 * kWordSize;

// A frame that is only partly there, by distances from the stack pointer.
struct PartialFrame {
  uint64_t return_slot = 0;
  std::optional<uint64_t> fp_slot;  // without it, the register has the caller's value
};

inline constexpr size_t kLongestPrologue = 160;
// The frame after the first `done` bytes of a compiled method, unless it is whole by then.
std::optional<PartialFrame> frame_in_prologue(std::string_view code, uint64_t done,
                                              uint64_t frame_size);

// What a compiled method will do from some instruction on if it takes no branch, up to a call.
struct Outlook {
  std::vector<Address> path;         // the instructions, and what follows the call
  std::optional<PartialFrame> exit;  // the frame at the start, if the path leaves the method
  uint64_t pushed = 0;               // if not, the bytes below the frame that it releases
};
using CodeReader = std::function<std::string(Address, size_t)>;
Outlook look_ahead(Address pc, AddressRange method, const CodeReader& read);

// Where in one of the interpreter's method entries the caller's frame pointer is pushed, or npos.
size_t interpreter_frame_push(std::string_view codelet);
inline constexpr size_t kPushSize = 1;
inline constexpr size_t kFrameSetUpSize = 4;  // with the instruction that sets the new one

// The interpreter has given up a method's frame, and has yet to jump to the caller.
struct InterpreterExit {
  std::optional<unsigned> pc_register;  // without it, the return address is on top of the stack
  std::optional<unsigned> sp_register;  // without it, the caller's is `pushed` bytes up
  uint64_t pushed = 0;
};
std::optional<InterpreterExit> interpreter_exit(std::string_view codelet, size_t offset);

}  // namespace hotstack::hotspot
