#pragma once

#include <vector>

#include "elf/dwarf_expression.h"

namespace hotstack {

// One row of an unwind table: how to get from a frame at one address to its caller's.
struct UnwindRule {
  struct Saved {
    unsigned number;  // of the register, as DWARF counts
    DwarfExpression location;
  };

  DwarfExpression cfa;             // the caller's stack pointer, as it was before the call
  DwarfExpression return_address;  // unused in the outermost frame
  std::vector<Saved> saved;
  bool outermost = false;     // the table says that there is no caller
  bool signal_frame = false;  // the "caller" was interrupted, and made no call
};

}  // namespace hotstack
