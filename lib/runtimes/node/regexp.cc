#include "runtimes/node/regexp.h"

#include "runtimes/node/machine.h"

namespace hotstack::nodejs {
namespace {

constexpr size_t kLongestPattern = 200;
constexpr uint64_t kDataOfRegExp = 24;
// Its data, an array before node 24, has machine code and bytecode for both widths of character.
constexpr uint64_t kFirstCompiled = 40;
constexpr uint64_t kCompiledForms = 4;

// The pattern of the JSRegExp or its data in a slot of the stack, if one of its forms is running.
template <class Test>
std::string pattern_in(const Heap& heap, const Snapshot& snapshot, Address slot,
                       const Test& is_running) {
  const auto& types = heap.layout.type;
  Object data = heap.object(snapshot.memory.word_at(slot).value_or(0));
  if (!data || (data.type != types.regexp && data.type != types.regexp_data)) return "";
  if (data.type == types.regexp) data = heap.field(data, kDataOfRegExp);
  const uint64_t source = types.regexp_data == kNoType ? 24 : 16;
  for (uint64_t i = 0; i < kCompiledForms; ++i) {
    const Object form = heap.field(data, kFirstCompiled + i * kTaggedSize);
    if (form && is_running(form)) return heap.text_of(heap.field(data, source), kLongestPattern);
  }
  return "";
}

}  // namespace

std::string pattern_of_code(const Heap& heap, const Snapshot& snapshot, const RawFrame& frame,
                            Address code) {
  const Address fp{frame.registers.get(kFramePointer).value_or(0)};
  return pattern_in(
      heap, snapshot, fp + kFirstArgument + kRegExpSaves + kRegExpArgument, [&](Object form) {
        return form.address == code || untagged(heap.word(form, kTaggedSize)) == code;  // a wrapper
      });
}

std::string interpreted_pattern(const Heap& heap, const Snapshot& snapshot,
                                std::span<const MixedFrame> callees, const RawFrame& caller) {
  // That needs no symbols, and tells a match from other work on the same object.
  const auto is_pointed_into = [&](Object form) {
    if (!heap.is_byte_array(form)) return false;
    const Address start = form.address + kArrayData;
    const AddressRange bytecode{start, start + (heap.word(form, kArrayLength) >> 32)};
    for (const MixedFrame& callee : callees) {
      for (unsigned number = 0; number < kRegisterCount; ++number) {
        if (bytecode.contains({callee.raw.registers.get(number).value_or(0)})) return true;
      }
    }
    return false;
  };
  // A builtin calls the interpreter as it would machine code, or through a function of the runtime.
  constexpr uint64_t kMostArguments = 4;
  std::string pattern =
      pattern_in(heap, snapshot, caller.registers.sp() + kRegExpArgument, is_pointed_into);
  const Address arguments =
      Address{caller.registers.get(kFramePointer).value_or(0)} + kFirstArgument;
  for (uint64_t i = 0; pattern.empty() && i < kMostArguments; ++i) {
    pattern = pattern_in(heap, snapshot, arguments + i * kSlotSize, is_pointed_into);
  }
  return pattern;
}

}  // namespace hotstack::nodejs
