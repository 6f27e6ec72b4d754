// How V8 uses this machine.
#pragma once

#include <optional>
#include <string_view>
#include <vector>

#include "runtimes/node/tables.h"
#include "runtimes/runtime.h"

namespace hotstack::nodejs {

// By DWARF number.
inline constexpr unsigned kFunctionRegister = 5;  // at a function's entry
inline constexpr unsigned kBytecodeOffsetRegister = 9;
inline constexpr unsigned kBytecodeRegister = 12;
inline constexpr unsigned kRootRegister = 13;
inline constexpr uint64_t kRootRegisterBias = 128;  // from the isolate

// Below the frame pointer. A frame that is no function's has an even marker for its context.
inline constexpr uint64_t kContextSlot = 8;
inline constexpr uint64_t kFunctionSlot = 16;
inline constexpr uint64_t kBytecodeSlot = 32;
inline constexpr uint64_t kBytecodeOffsetSlot = 40;
// Above the frame pointer.
inline constexpr uint64_t kFirstArgument = 16;
// Above the stack pointer of the code that calls a regular expression: the ninth argument.
inline constexpr uint64_t kRegExpArgument = 16;

// Of each exit from optimized code.
inline constexpr int64_t kExitSize = 4;

// Out of V8's code. The caller is Found::frame_pointer if the code has a frame of its own. If it
// has none, and its return address is in a register, the step goes over the frame of its caller.
std::optional<Step> step_out_of_v8(const RawFrame& frame, bool is_builtin, CodeMap& code,
                                   StackReader& stack);

// The end and the target of whatever reads as a jump to `least_target` or beyond.
Steps<uint32_t> branches_in(std::string_view code, int64_t least_target);

// No constant tells where an isolate has its heap, and that its limit. One function's code does.
struct HeapFields {
  uint64_t heap = 0;
  std::vector<uint64_t> limit;  // each offset but the last is that of a pointer
};
std::optional<HeapFields> find_heap_fields(const TargetMemory& memory, MappedModule& module);

}  // namespace hotstack::nodejs
