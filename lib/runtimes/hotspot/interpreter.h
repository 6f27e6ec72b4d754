#pragma once

#include <map>
#include <optional>
#include <string>

#include "runtimes/hotspot/machine.h"
#include "runtimes/hotspot/vm.h"

namespace hotstack::hotspot {

// The code of the template interpreter, which the JVM generates once, in pieces called codelets.
class Interpreter {
 public:
  // How far the frame of the interpreted method exists at some instruction.
  struct Stage {
    enum class Kind : uint8_t {
      entering,  // no frame yet, or never, as in the entries of intrinsics
      linking,   // the caller's frame pointer is pushed, and still in its register
      entered,   // the frame pointer is set; the stack pointer tells whether the frame is filled
      resuming,  // after a call: the frame is whole, and the registers are not yet its own
      unpacked,  // the same, after deoptimization
      running,
      leaving,
    };

    Kind kind = Kind::running;
    InterpreterExit exit;  // when leaving
  };

  explicit Interpreter(Vm& vm) : vm_(vm) {}

  // Nothing for code that is not the interpreter's.
  std::optional<Stage> stage_at(Address pc);

 private:
  struct Codelet {
    Address start;
    Stage::Kind kind = Stage::Kind::running;
    std::string bytes;
    FrameSetUp set_up;
  };

  void read_codelets();

  Vm& vm_;
  std::map<Address, Codelet> codelets_;  // by their ends
  uint64_t sought_for_ = 0;
};

}  // namespace hotstack::hotspot
