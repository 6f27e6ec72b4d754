#pragma once

#include <optional>

#include "runtimes/node/machine.h"

namespace hotstack::nodejs {

// What a recent collection left in an isolate's heap, and the limit of its old generation.
std::optional<HeapUse> heap_use(const TargetMemory& memory, const HeapFields& fields,
                                Address isolate);

}  // namespace hotstack::nodejs
