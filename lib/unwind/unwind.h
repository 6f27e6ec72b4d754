#pragma once

#include <optional>
#include <vector>

#include "capture/snapshot.h"
#include "profile/stack_table.h"
#include "unwind/code_map.h"
#include "unwind/raw_frame.h"

namespace hotstack {

struct Unwound {
  std::vector<RawFrame> frames;  // innermost first; each is at an address that holds code
  StackEnd end = StackEnd::root;
  std::vector<AddressRange> read;  // of the snapshot's memory
  std::optional<Address> missing;  // a snapshot that had this word would get further
};

// Follows a snapshot's stack toward its root. It ends on any bytes, and touches no process.
Unwound unwind(const Snapshot& snapshot, CodeMap& code, size_t max_depth);

}  // namespace hotstack
