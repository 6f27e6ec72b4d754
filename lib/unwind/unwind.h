#pragma once

#include <functional>
#include <optional>
#include <vector>

#include "capture/snapshot.h"
#include "profile/stack_table.h"
#include "unwind/code_map.h"
#include "unwind/raw_frame.h"
#include "unwind/step.h"

namespace hotstack {

struct Unwound {
  std::vector<RawFrame> frames;  // innermost first; each is at an address that holds code
  StackEnd end = StackEnd::root;
  std::vector<AddressRange> read;  // of the snapshot's memory
  std::optional<Address> missing;  // a snapshot that had this word would get further
};

// A stepper that is asked before all others, for code whose frames only its runtime knows.
using FirstStepper = std::function<std::remove_pointer_t<Stepper>>;

// Follows a snapshot's stack toward its root. It ends on any bytes, and touches no process.
Unwound unwind(const Snapshot& snapshot, CodeMap& code, size_t max_depth,
               const FirstStepper& first = {});

}  // namespace hotstack
