#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "arch/registers.h"
#include "capture/copied_memory.h"
#include "os/clock.h"
#include "profile/stack_table.h"
#include "profile/thread.h"

namespace hotstack {

// One thread at one moment: all that unwinding needs, so that the thread can go on meanwhile.
struct Snapshot {
  enum class Source : uint8_t {
    asleep,  // read through /proc while it stayed off the CPU
    held,    // by a stop, or by being kept off its CPU
    perf,    // only the top of the stack, whatever the plan asked for
  };

  Source source = Source::held;
  Instant taken;
  Registers registers;  // none is known if the user's side of the thread could not be read
  CopiedMemory memory;
  // Why there are no registers, or why memory is lacking.
  StackEnd lack = StackEnd::unreadable;

  ThreadState state = ThreadState::running;
  KernelCall call;
  // The kernel's stack, innermost first: by name from /proc, or by address from perf events.
  std::vector<std::string> kernel_functions;
  std::vector<uint64_t> kernel_addresses;

  bool has_registers() const { return registers.get(kProgramCounter).has_value(); }
};

}  // namespace hotstack
