#pragma once

#include "runtimes/hotspot/jvm.h"

namespace hotstack::hotspot {

// The frames of a virtual thread that is not mounted lie in the heap, in a chain of StackChunks.
// This copies them to `memory`, adds them to `stack`, and mixes their bytes into `digest`. False if
// a check fails.
bool read_chunks(Jvm& jvm, const Object& continuation, CopiedMemory& memory, MixedStack& stack,
                 uint64_t& digest, Evidence& evidence);

}  // namespace hotstack::hotspot
