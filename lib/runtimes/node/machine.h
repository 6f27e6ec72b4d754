// How V8 uses this machine.
#pragma once

#include <optional>
#include <string_view>
#include <vector>

#include "runtimes/node/tables.h"
#include "runtimes/runtime.h"

namespace hotstack::nodejs {

// By DWARF number.
inline constexpr unsigned kFunctionRegister = by_machine(5U, 1U);  // at a function's entry
inline constexpr unsigned kBytecodeOffsetRegister = by_machine(9U, 19U);
inline constexpr unsigned kBytecodeRegister = by_machine(12U, 20U);
inline constexpr unsigned kRootRegister = by_machine(13U, 26U);
inline constexpr uint64_t kRootRegisterBias = by_machine(128, 256);  // from the isolate

// Below the frame pointer. A frame that is no function's has an even marker for its context.
inline constexpr uint64_t kContextSlot = 8;
inline constexpr uint64_t kFunctionSlot = 16;
inline constexpr uint64_t kBytecodeSlot = 32;
inline constexpr uint64_t kBytecodeOffsetSlot = 40;
// Above the frame pointer.
inline constexpr uint64_t kFirstArgument = 16;
// Above the stack pointer of the code that calls a regular expression: the ninth argument.
inline constexpr uint64_t kRegExpArgument = by_machine(16, 0);
// Of the registers that such code saves above its return address.
inline constexpr uint64_t kRegExpSaves = by_machine(0, 80);

// Of each exit from optimized code.
inline constexpr int64_t kExitSize = 4;

// Out of V8's code. The caller is Found::frame_pointer if the code has a frame of its own. If it
// has none, and its return address is in a register, the step goes over the frame of its caller.
std::optional<Step> step_out_of_v8(const RawFrame& frame, bool is_builtin, CodeMap& code,
                                   StackReader& stack);

// No constant tells where an isolate has its heap, and that its limit. One function's code does.
struct HeapFields {
  uint64_t heap = 0;
  std::vector<uint64_t> limit;  // each offset but the last is that of a pointer
};
std::optional<HeapFields> find_heap_fields(const TargetMemory& memory, MappedModule& module);

}  // namespace hotstack::nodejs
