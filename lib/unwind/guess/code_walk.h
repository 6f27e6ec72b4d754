#pragma once

#include <deque>
#include <optional>
#include <string>
#include <unordered_set>

#include "arch/instruction.h"
#include "unwind/code_map.h"

namespace hotstack {

// Where a frame pointer's value is to be found.
struct FramePointerValue {
  enum class Kind : uint8_t { original, known, in_slot };

  Kind kind = Kind::original;  // as it was where the walk began
  Address at;                  // the value, or its slot on the stack
};

// Follows the code from one instruction on, down every branch and over calls, and keeps track of
// the stack pointer. That tells a frame's size where no table does. Nothing is executed.
class CodeWalk {
 public:
  struct Position {
    Address pc;
    std::optional<Address> sp;
    FramePointerValue fp;
    std::optional<Address> pushed_fp;  // where the original was pushed on the way
    Address highest_call;              // the highest stack pointer at a call on the way
    Instruction instruction;           // at `pc`; not yet done
  };

  CodeWalk(CodeMap& code, const Position& start, std::optional<Address> original_fp);

  // Each instruction once, those behind the fewest calls first, as a call may never return.
  std::optional<Position> next();
  // Whether there may be code that the walk has not seen: behind an indirect jump, or too far away.
  bool incomplete() const { return incomplete_; }

 private:
  Instruction instruction_at(Address pc);
  void go_on(Position position);
  std::optional<Address> value_of(const FramePointerValue& fp) const;

  CodeMap& code_;
  std::optional<Address> original_fp_;
  std::deque<Position> ahead_;
  std::unordered_set<uint64_t> seen_;
  Address window_start_;
  std::string window_;
  bool incomplete_ = false;
};

}  // namespace hotstack
