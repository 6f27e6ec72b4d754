#pragma once

#include "symbolize/jit/jit_source.h"

namespace hotstack {

// HotSpot puts a header before each piece of code. Whether the header nearest before `address` is
// for exactly `code`. Always false with a JVM whose headers hold offsets instead of pointers.
bool blob_header_confirms(AddressRange code, Address address, const MemoryReader& read);

}  // namespace hotstack
