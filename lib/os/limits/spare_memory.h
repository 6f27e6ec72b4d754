// The memory that this process may spend on what it can do without, such as DWARF. There is no
// bound until one is set.
#pragma once

#include <cstdint>

namespace hotstack {

void set_spare_memory(uint64_t bytes);

// Whether about `bytes` may be allocated; they then count as spent. Nothing gets more than half of
// what is spare, so that some is always left for the samples.
bool may_spend_memory(uint64_t bytes);

// Whether the answer has ever been no.
bool memory_was_denied();

}  // namespace hotstack
