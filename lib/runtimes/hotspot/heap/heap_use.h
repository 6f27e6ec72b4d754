#pragma once

#include <optional>

#include "runtimes/hotspot/heap/flags.h"

namespace hotstack::hotspot {

// What is in use, garbage included, and -Xmx. Nothing unless the collector is Serial, Parallel or
// G1.
std::optional<HeapUse> heap_use(const Vm& vm, Flags& flags);

}  // namespace hotstack::hotspot
