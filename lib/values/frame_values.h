// From what is declared at a frame's address, and the frame's state, to its variables' values.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "profile/values.h"
#include "values/stack_memory.h"

namespace hotstack::values {

// What a frame's debug information tells of the call that it is making.
struct CallUnderWay {
  std::optional<Address> callee;
  std::string callee_name;
  EntryValues arguments;
};

struct MachineFrame {
  FrameState state;      // without entry values
  uint64_t address = 0;  // in the file
  bool in_call = false;  // or else at an instruction that has yet to run
};

struct ReadFrame {
  struct Scope {
    std::string function;
    std::vector<NamedValue> variables;
    size_t left_out = 0;
  };

  std::vector<Scope> scopes;  // innermost first
  CallUnderWay call;
};

// `from_caller` is what this gave for the next frame out.
ReadFrame read_frame(const Declarations& code, MachineFrame frame, const CallUnderWay& from_caller,
                     StackMemory& memory);

}  // namespace hotstack::values
