#pragma once

#include <cstdint>

#include "arch/address.h"
#include "arch/registers.h"

namespace hotstack {

// Where a frame's code stands: at the instruction that runs next, or just after a call.
class CodeAddress {
 public:
  CodeAddress() = default;
  static CodeAddress at(Address pc) { return {pc, 0}; }
  static CodeAddress after_call(Address return_address) { return {return_address, 1}; }

  Address value() const { return value_; }
  bool is_return() const { return back_ != 0; }
  // An address inside the instruction that the frame is executing. A return address will not do
  // for look-ups: after a call that never returns, it belongs to the next function.
  Address inside() const { return value_ - back_; }

  bool operator==(const CodeAddress&) const = default;

 private:
  CodeAddress(Address value, uint8_t back) : value_(value), back_(back) {}

  Address value_;
  uint8_t back_ = 0;
};

// What led to a frame.
enum class Found : uint8_t {
  registers,
  table,
  instructions,  // the code of its callee says where the return address is
  frame_pointer,
  function,  // which it is is certain, but not which of its calls
  scan,      // a guess, checked against the code
};

struct RawFrame {
  CodeAddress code;
  Registers registers;  // those that are known in this frame
  Found found = Found::registers;
  bool lacks_callee = false;  // the function that it called could not be told

  // Whether it waits for a function to return. The innermost may stand after a system call.
  bool is_calling() const { return found != Found::registers && code.is_return(); }
};

}  // namespace hotstack
