#pragma once

#include <cstdint>
#include <functional>
#include <optional>

#include "arch/registers.h"

namespace hotstack {

// One row of an unwind table: how to get from a frame at one address to its caller's.
struct UnwindRule {
  struct Offset {
    unsigned from = 0;  // a register, by its DWARF number
    int64_t bytes = 0;
  };

  // The caller's stack pointer (the CFA), unless an expression gives it.
  std::optional<Offset> cfa;
  bool needs_frame_pointer = false;
  uint64_t saved = 0;              // a bit for each register that the row restores
  int64_t lowest_slot = 0;         // of those, from the CFA
  std::optional<int64_t> fp_slot;  // likewise
  std::optional<int64_t> link_slot;
  bool outermost = false;     // the table says that there is no caller
  bool signal_frame = false;  // the "caller" was interrupted, and made no call

  // The caller's registers. Nothing if its program counter is 0 or cannot be had.
  std::function<std::optional<Registers>(const Registers&, const WordReader&)> apply;
};

}  // namespace hotstack
