// The constants of the machine that hotstack is built for. Each folder here has a machine.h, and a
// source for each of the other headers.
#pragma once

#if defined(__x86_64__)
#include "arch/x86_64/machine.h"
#elif defined(__aarch64__)
#include "arch/aarch64/machine.h"
#else
#error "hotstack has no port to this processor"
#endif

namespace hotstack {

// The least. A machine may have larger pages, as `page_size()` tells.
inline constexpr uint64_t kPageSize = 4096;
inline constexpr uint64_t kSlotSize = 8;
inline constexpr uint64_t kStackAlignment = 16;

// For a fact about a language runtime that differs between machines.
template <class Value>
constexpr Value by_machine(Value on_x86_64, Value on_aarch64) {
  return kElfMachine == EM_X86_64 ? on_x86_64 : on_aarch64;
}

}  // namespace hotstack
