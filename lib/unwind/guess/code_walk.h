#pragma once

#include <deque>
#include <optional>
#include <string>
#include <unordered_set>

#include "arch/instruction_window.h"
#include "unwind/code_map.h"
#include "unwind/raw_frame.h"

namespace hotstack {

// Where the value of the frame pointer or the link register is to be found.
struct RegisterValue {
  enum class Kind : uint8_t { original, known, in_slot, lost };

  Kind kind = Kind::original;  // as it was where the walk began
  Address at;                  // the value, or its slot on the stack
};

struct TrackedRegister {
  void store(std::optional<Address> slot) {
    if (now.kind == RegisterValue::Kind::original && !pushed) pushed = slot;
  }
  void load(std::optional<Address> slot) {
    using enum RegisterValue::Kind;
    now = {!slot ? lost : slot == pushed ? original : in_slot, slot.value_or(Address{})};
    if (slot == pushed) pushed.reset();
  }

  RegisterValue now;
  std::optional<Address> pushed;  // where the original was stored on the way
};

// Follows the code from one instruction on, down every branch and over calls, and keeps track of
// the stack pointer. That tells a frame's size where no table does. Nothing is executed.
class CodeWalk {
 public:
  struct Position {
    Address pc;
    std::optional<Address> sp;
    TrackedRegister fp;
    TrackedRegister link;
    Address highest_call;     // the highest stack pointer at a call on the way
    Instruction instruction;  // at `pc`; not yet done
  };

  CodeWalk(CodeMap& code, const Position& start, std::optional<Address> original_fp);

  // Each instruction once, those behind the fewest calls first, as a call may never return.
  std::optional<Position> next();
  // The walk up to where `frame` stands.
  std::optional<Position> arrive_at(const RawFrame& frame);
  // Whether there may be code that the walk has not seen: behind an indirect jump, or too far away.
  bool incomplete() const { return incomplete_; }

 private:
  void go_on(Position position);
  std::optional<Address> value_of(const RegisterValue& fp) const;

  CodeMap& code_;
  std::optional<Address> original_fp_;
  std::deque<Position> ahead_;
  std::unordered_set<uint64_t> seen_;
  InstructionWindow window_{[&code = code_](Address at, size_t size) {
    return code.is_code(at) ? code.bytes_at(at, size) : "";
  }};
  bool incomplete_ = false;
};

}  // namespace hotstack
