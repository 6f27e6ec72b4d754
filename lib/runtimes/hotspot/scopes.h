// From an address in a compiled method to the methods that were inlined there.
#pragma once

#include <optional>
#include <span>

#include "runtimes/hotspot/code_cache.h"
#include "runtimes/hotspot/methods.h"

namespace hotstack::hotspot {

// The compiler describes only some points of the code: calls and safepoints, unless the JVM has
// -XX:+DebugNonSafepoints. These give the scope of such a point in `compiled`.
std::optional<uint32_t> scope_at(Vm& vm, Compiled& compiled, Address address);
std::optional<uint32_t> scope_after(Vm& vm, Compiled& compiled, Address address);

// The frames of a scope of a compiled method. Nothing if a check fails.
std::optional<PlaceId> place_of_scope(Vm& vm, Methods& methods, Blob& blob, Compiled& compiled,
                                      uint32_t scope);

}  // namespace hotstack::hotspot
