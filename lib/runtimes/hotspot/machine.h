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
#include "arch/instruction_window.h"

namespace hotstack::hotspot {

inline constexpr uint64_t kWordSize = 8;

// The interpreter's registers, by DWARF number.
// The return address, while arguments move.
inline constexpr unsigned kScratchRegister = by_machine(0U, 30U);
inline constexpr unsigned kMethodRegister = by_machine(3U, 12U);  // on entry to a method
inline constexpr unsigned kBytecodeRegister = by_machine(13U, 22U);
// The caller's stack pointer, on entry.
constexpr unsigned sender_register(unsigned version) {
  return by_machine(13U, version >= 19 ? 19U : 13U);
}

// How far below its frame pointer an interpreted frame keeps things.
inline constexpr uint64_t kSenderSlot = 1 * kWordSize;
inline constexpr uint64_t kMethodSlot = 3 * kWordSize;
// The locals, the bytecode and the frame's end follow. After 8, the method's class comes before.
constexpr uint64_t pool_cache_slot(unsigned version) {
  return (version > 8 ? by_machine(6, 7) : 5) * kWordSize;
}
// How far below its frame pointer call_stub keeps the JavaCallWrapper.
inline constexpr uint64_t kCallWrapperSlot = by_machine(6, 8) * kWordSize;

// A frame that is only partly there, by distances from the stack pointer.
struct PartialFrame {
  uint64_t size = kHasLinkRegister ? 0 : kWordSize;  // by default, as just after the call
  bool has_return_address = !kHasLinkRegister;       // at its top; else the link register has it
  std::optional<uint64_t> fp_slot;  // without it, the register has the caller's value

  static PartialFrame whole(uint64_t size) { return {size, true, size - 2 * kWordSize}; }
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
Outlook look_ahead(Address pc, AddressRange method, const CodeReader& read);

// Where in one of the interpreter's method entries the frame begins, as offsets in its code: up to
// `entering` there is none; until `linked`, the stack pointer has the frame pointer's new value.
struct FrameSetUp {
  size_t entering = std::string::npos;
  size_t linked = 0;
};
FrameSetUp interpreter_frame_set_up(std::string_view codelet);

// The interpreter has given up a method's frame, and has yet to jump to the caller.
struct InterpreterExit {
  std::optional<unsigned> pc_register;  // without it, the return address is on top of the stack
  std::optional<unsigned> sp_register;  // without it, the caller's is `pushed` bytes up
  uint64_t pushed = 0;
};
std::optional<InterpreterExit> interpreter_exit(std::string_view codelet, size_t offset);

}  // namespace hotstack::hotspot
